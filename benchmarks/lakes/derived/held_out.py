"""The spellings for the reported figure. Do not read them or debug on them, or that figure is no longer blind."""

from benchmarks.lakes.derived.spellings import (
    Affix,
    Calendar,
    LostZeros,
    Nested,
    Polymorphic,
    Punctuated,
    Split,
    Unrelated,
    Versions,
)

DAY, SECOND, ISO = "%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S"
UUID, HEX = "########-####-####-####-############", "#" * 32

SPELLINGS = {
    "padding": [
        Affix("parent", width=12),
        Affix("child", width=6, format="jsonl"),
        Affix("child", width=15),
        Affix("parent", width=11, format="parquet"),
        Affix("child", width=8, name="{entity}_nbr"),
    ],
    "partial padding": [
        LostZeros("parent", 6, 4),
        LostZeros("child", 9, 8, "jsonl"),
        LostZeros("child", 7, 2),
        LostZeros("parent", 10, 12, "parquet"),
    ],
    "prefix": [
        Affix("parent", "{entity}_{id}", format="parquet"),
        Affix("child", "{ABBR}#{id}"),
        Affix("child", "K{id}", 8),
        Affix("child", "erp-{abbr}-{id}", name="{entity}_code"),
        Affix("parent", "{ABBR}.{id}", 5, format="jsonl"),
    ],
    "URI": [
        Affix("child", "https://crm.example.net/app/2/{entity}/{id}", name="{entity}_link"),
        Affix("child", "/api/v3/{table}/{id}", name="{entity}_href", format="jsonl"),
        Affix("parent", "https://example.com/ontology/{Entity}#{id}"),
        Affix("child", "arn:corp:mdm:eu-west-1:{entity}/{id}"),
        Affix("child", "https://intranet.example.org/{table}/{id}/", name="{entity}_uri"),
    ],
    "UUID": [
        Punctuated(UUID.replace("#", "^"), HEX, format="jsonl"),
        Punctuated(HEX, UUID, "{entity}_uuid", format="parquet"),
        Punctuated(UUID, HEX.replace("#", "^"), "{entity}_guid", "guid"),
        Punctuated(HEX, "{" + UUID + "}"),
    ],
    "phone number": [
        Punctuated("0#########", "0# ## ## ## ##", "{entity}_telephone", "telephone"),
        Punctuated("+44 #### ######", "44##########", "{entity}_mobile", "mobile_no", "jsonl"),
        Punctuated("### ### ####", "##########", "dialed", "line_number", "parquet"),
        Punctuated("+49 (###) #######", "+49-###-#######", "callback_phone", "primary_phone"),
    ],
    "fixed-width split": [
        Split("child", {"dept_cd": 2, "commune_cd": 4}),
        Split("parent", {"bank_no": 4, "account_no": 6}, format="jsonl"),
        Split("child", {"plant": "HAM MUC BER", "running_no": 5}),
        Split("parent", {"province": 2, "municipality": 3}, padded_parts=False, format="parquet"),
        Split("parent", {"chapter": 2, "heading": 3, "line": 4}),
    ],
    "separated split": [
        Split("child", {"org": "DE FR UK IT", "number": 0}, "_"),
        Split("parent", {"source_system": "sap crm web", "source_id": 0}, "::", format="jsonl"),
        Split("parent", {"ledger": 3, "subaccount": 4}, "."),
        Split("child", {"shard": "1 2 3 4 5", "{entity}_num": 0}, "-", format="parquet"),
        Split("parent", {"brand": "AX BQ", "season": "SS23 FW23 SS24", "style_no": 0}, "-"),
    ],
    "list of ids": [
        Nested("linked_{column}s", "parquet"),
        Nested("{table}", "jsonl", absent=0.15),
        Nested("{entity}_refs", "parquet", quoted=True, absent=0.3),
        Nested("all_{column}s", "jsonl", quoted=True),
    ],
    "list of structs": [
        Nested("details", "parquet", others=("price", "role")),
        Nested("allocations", "jsonl", others=("qty", "position"), quoted=True, absent=0.2),
        Nested("{entity}_links", "parquet", ("id",), ("source",)),
        Nested("edges", "jsonl", ("node", "{column}"), ("position",)),
    ],
    "JSON text": [
        Nested("attributes", "parquet", others=("role", "price"), absent=0.3),
        Nested("extra_json", others=("position",), quoted=True),
        Nested("body", path=("after", "{column}"), others=("source", "qty")),
        Nested("custom_fields", "jsonl", ("{entity}", "id"), ("role",), quoted=True),
    ],
    "delimited list": [
        Nested("{entity}_refs", text=("", ";", "")),
        Nested("assigned_{column}s", "jsonl", text=("", ", ", ""), absent=0.2),
        Nested("{column}s", text=("{", ",", "}")),
        Nested("{column}s", "parquet", text=("", " ", "")),
    ],
    "timestamp to day": [
        Calendar("occurred_at", ISO + "+00:00", "date_spine", {"date_day": DAY}, ("weekday", "quarter")),
        Calendar("processed_dttm", SECOND + ".%f", "business_days", {"cal_dt": DAY}, ("is_holiday",)),
        Calendar("received", None, "d_calendar", {"the_date": DAY}, ("year", "weekday"), "parquet"),
        Calendar("scan_time", "%Y-%m-%d %H:%M", "weather", {"obs_date": DAY}, ("rate",), "jsonl"),
    ],
    "20240301": [
        Calendar("settled_at", ISO + "Z", "d_time", {"time_sk": "%Y%m%d"}, ("quarter", "weekday"), "jsonl"),
        Calendar("doc_dt", "%Y%m%d", "fiscal_calendar", {"cal_date": DAY}, ("year", "month")),
        Calendar("value_date", DAY, "fx_daily", {"yyyymmdd": "%Y%m%d"}, ("rate",)),
        Calendar("captured", None, "date_dimension", {"date_id": "%Y%m%d"}, ("is_holiday",), "parquet"),
    ],
    "month": [
        Calendar("settled_at", ISO, "inflation", {"year_month": "%Y-%m"}, ("rate",)),
        Calendar("value_date", DAY, "accounting_periods", {"period_id": "%Y%m"}, ("quarter",), "jsonl"),
        Calendar("billed_on", DAY, "forecast", {"forecast_month": "%Y-%m-01"}, ("target",)),
        Calendar("captured", None, "quotas", {"yyyymm": "%Y%m"}, ("target", "year"), "parquet"),
    ],
    "(year, month)": [
        Calendar("billed_on", DAY, "closings", {"cal_year": "%Y", "cal_month": "%m"}, ("rate",), "jsonl"),
        Calendar("occurred_at", ISO + "Z", "cpi", {"ref_year": "%Y", "ref_month": "%-m"}, ("rate",)),
        Calendar("received", None, "quotas", {"month_of_year": "%-m", "year": "%Y"}, ("target",), "parquet"),
        Calendar("processed_dttm", SECOND, "periods", {"yyyy": "%Y", "mm": "%m"}, ("quarter",)),
    ],
    "validity, open end": [
        Versions(
            "row_start_date", "row_end_date", "9999-12-31", event="billed_on", flag=("active", "1", "0")
        ),
        Versions("__start_at", "__end_at", None, ISO, "occurred_at", ISO, format="jsonl"),
        Versions("effective_from", "effective_until", None, event="doc_date", loaded="etl_inserted_at"),
        Versions("sys_start", "sys_end", "9999-12-31 23:59:59", SECOND, "txn_time", SECOND, format="parquet"),
    ],
    "validity, closed end": [
        Versions("begin_dt", "end_dt", "9999-12-31", event="service_dt", flag=("latest", "T", "F")),
        Versions("rec_start_date", "rec_end_date", None, event="value_date", surrogate="version_id"),
        Versions("active_from", "active_through", None, event="received_at", event_pattern=ISO),
        Versions("scd_start", "scd_end", "9999-12-31 23:59:59", SECOND, "paid_at", SECOND, format="parquet"),
    ],
    "current row": [
        Versions("row_effective_date", "row_expiration_date", "9999-12-31", flag=("is_latest", "1", "0")),
        Versions("valid_since", "valid_until", None, ISO, format="jsonl"),
        Versions(
            "begin_date", "end_date", None, flag=("row_status", "Current", "Expired"), surrogate="dim_key"
        ),
        Versions("eff_ts", "exp_ts", "9999-12-31 23:59:59", SECOND, format="parquet"),
    ],
    "polymorphic": [
        Polymorphic("notes", "parent_type", "parent_id", "{entity}", 3),
        Polymorphic("activity_feed", "object_kind", "object_id", "{Entity}", format="jsonl"),
        Polymorphic("messages", "res_model", "res_id", "core.{entity}"),
        Polymorphic("change_history", "source_table", "source_key", "{TABLE}", 3, "parquet"),
    ],
}

COUNTERS = [
    Unrelated("purchase_requests", "request_id", "PR{:06}"),
    Unrelated("claims", "claim_no", "CLM-{:05}"),
    Unrelated("incidents", "number", "INC{:07}"),
    Unrelated("receipts", "id", "{:08}"),
    Unrelated("wiki_articles", "link", "https://wiki.example.net/article/{}"),
    Unrelated(None, "lot_number", "LOT-{:04}"),
    Unrelated(None, "terminal_id", "{:05}"),
    Unrelated(None, "import_run", "run-{}"),
]
