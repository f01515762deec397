"""The stand-in server's authorisation."""

from tests.catalog.strict import Status

ALL_PRIVILEGES = {"EDIT_ENTITY", "DELETE_ENTITY", "MANAGE_STRUCTURED_PROPERTIES"}


class Policies:
    def __init__(self):
        self.privileges = set(ALL_PRIVILEGES)

    def _need(self, privilege):
        if privilege not in self.privileges:
            raise Status(403, "User urn:li:corpuser:robot is unauthorized to modify entity")

    def check(self, operation, urn):
        """`operation` is READ or DELETE."""
        if operation == "DELETE":
            self._need("DELETE_ENTITY")

    def check_search(self, entity_type):
        """Everybody may search."""

    def check_proposals(self, proposals):
        for proposal in proposals:
            defines = proposal["entityType"] == "structuredProperty"
            self._need("MANAGE_STRUCTURED_PROPERTIES" if defines else "EDIT_ENTITY")

    def graphql(self, query, variables):
        """The answer to a question about privileges; None for any other."""
        if "platformPrivileges" in query:
            platform = {"manageStructuredProperties": "MANAGE_STRUCTURED_PROPERTIES" in self.privileges}
            return {"me": {"corpUser": {"urn": "urn:li:corpuser:robot"}, "platformPrivileges": platform}}
        if "getGrantedPrivileges" in query:
            return {"getGrantedPrivileges": {"privileges": sorted(self.privileges)}}
        return None
