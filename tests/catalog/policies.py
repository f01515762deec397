"""The stand-in server's authorisation, after DataHub's PolicyEngine, PoliciesConfig and AuthUtil."""

from typing import NamedTuple

from tests.catalog.strict import Status, content

ACTOR = "urn:li:corpuser:robot"
ALL_PRIVILEGES = {
    "EDIT_ENTITY",
    "DELETE_ENTITY",
    "MANAGE_STRUCTURED_PROPERTIES",
    "MANAGE_INGESTION",
}
# For each operation, the privileges of which any one will do. Some entity types have their own.
_NEEDED = {
    "READ": {"VIEW_ENTITY_PAGE", "GET_ENTITY_PRIVILEGE", "EDIT_ENTITY", "DELETE_ENTITY"},
    "UPDATE": {"EDIT_ENTITY"},
    "DELETE": {"DELETE_ENTITY"},
}
_NEEDED_ON = {
    ("structuredProperty", "READ"): {"VIEW_ENTITY_PAGE", "MANAGE_STRUCTURED_PROPERTIES"},
    ("structuredProperty", "UPDATE"): {"EDIT_ENTITY", "MANAGE_STRUCTURED_PROPERTIES"},
    ("structuredProperty", "DELETE"): {"DELETE_ENTITY", "MANAGE_STRUCTURED_PROPERTIES"},
    ("dataHubIngestionSource", "UPDATE"): {"EDIT_ENTITY", "MANAGE_INGESTION"},
    ("dataHubIngestionSource", "EXECUTE"): {"EXECUTE_ENTITY", "MANAGE_INGESTION"},
}
# Some of GraphQL's entity types. It has none for platform resources.
_GRAPHQL_TYPES = {
    "DATASET": "dataset",
    "SCHEMA_FIELD": "schemaField",
    "QUERY": "query",
    "ASSERTION": "assertion",
    "DATA_JOB": "dataJob",
    "DATA_FLOW": "dataFlow",
    "DATA_PLATFORM": "dataPlatform",
    "TAG": "tag",
    "STRUCTURED_PROPERTY": "structuredProperty",
    "INGESTION_SOURCE": "dataHubIngestionSource",
    "EXECUTION_REQUEST": "dataHubExecutionRequest",
    "RESTRICTED": "restricted",
}


class Grant(NamedTuple):
    """One privilege of a policy, on one value of its criterion."""

    privilege: str
    field: str
    condition: str
    value: str

    def covers(self, entity_type, urn):
        actual = {"TYPE": entity_type, "URN": urn}[self.field]
        matches = {"EQUALS": str.__eq__, "STARTS_WITH": str.startswith}[self.condition]
        return bool(actual) and matches(actual, self.value)


def grants_of(policy):
    """`policy` is a dataHubPolicyInfo aspect."""
    (criterion,) = policy["resources"]["filter"]["criteria"]
    return {
        Grant(privilege, criterion["field"], criterion["condition"], value)
        for privilege in policy["privileges"]
        for value in criterion["values"]
        if (policy["type"], policy["state"]) == ("METADATA", "ACTIVE") and ACTOR in policy["actors"]["users"]
    }


class Policies:
    def __init__(self):
        self.privileges = set(ALL_PRIVILEGES)
        """Those that the actor has on every resource."""
        self.grants = set()
        self.enforced = True
        """False is a server without authentication, which allows all whatever its policies say."""
        self.indispensable = set()
        """The grants without which some request would have been refused."""
        self.denied = []

    def _authorise(self, operation, entity_type, urn):
        needed = _NEEDED_ON.get((entity_type, operation)) or _NEEDED[operation]
        if needed & self.privileges or not self.enforced:
            return
        granting = {g for g in self.grants if g.privilege in needed and g.covers(entity_type, urn)}
        if not granting:
            self.denied.append((operation, urn or entity_type))
            raise Status(403, f"User {ACTOR} is unauthorized to {operation} {urn or entity_type}")
        if len(granting) == 1:
            self.indispensable |= granting

    def check(self, operation, urn):
        """`operation` is READ, UPDATE, DELETE or EXECUTE."""
        self._authorise(operation, urn.split(":")[2], urn)

    def check_search(self, entity_type):
        """A search is authorised for the whole type, with an empty URN that no prefix matches."""
        self._authorise("READ", entity_type, "")

    def check_proposals(self, proposals):
        """One refused proposal fails its batch."""
        for proposal in proposals:
            self.check("DELETE" if proposal["changeType"] == "DELETE" else "UPDATE", proposal["entityUrn"])
            if proposal["aspectName"] == "dataHubExecutionRequestInput":
                self.check("EXECUTE", content(proposal)["source"]["ingestionSource"])

    def graphql(self, query, variables):
        """The answer to a question about privileges; None for any other."""
        if "platformPrivileges" in query:
            manages = "MANAGE_STRUCTURED_PROPERTIES" in self.privileges or not self.enforced
            platform = {"manageStructuredProperties": manages}
            return {"me": {"corpUser": {"urn": ACTOR}, "platformPrivileges": platform}}
        if "getGrantedPrivileges" in query:
            resource = _GRAPHQL_TYPES[variables["type"]], variables["urn"]
            granted = self.privileges | {grant.privilege for grant in self.grants if grant.covers(*resource)}
            return {"getGrantedPrivileges": {"privileges": sorted(granted)}}
        return None
