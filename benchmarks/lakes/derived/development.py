"""The spellings to look at and debug on."""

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
        Affix("child", width=10),
        Affix("parent", width=8),
        Affix("child", width=7, format="parquet"),
        Affix("parent", width=18, format="jsonl"),
        Affix("child", width=9, name="{entity}_no"),
    ],
    "partial padding": [
        LostZeros("child", 5, 3),
        LostZeros("parent", 5, 10),
        LostZeros("child", 8, 6, "parquet"),
        LostZeros("parent", 4, 2, "jsonl"),
    ],
    "prefix": [
        Affix("child", "{abbr}_{id}"),
        Affix("parent", "{ABBR}-{id}"),
        Affix("child", "{ABBR}{id}", 6, format="parquet"),
        Affix("child", "{entity}:{id}", name="{entity}_ref"),
        Affix("parent", "SRC1-{id}", 7),
    ],
    "URI": [
        Affix("child", "https://api.example.com/v1/{table}/{id}", name="{entity}_url"),
        Affix("parent", "http://data.example.org/id/{entity}/{id}"),
        Affix("child", "gid://shop/{Entity}/{id}", format="parquet"),
        Affix("child", "urn:example:{entity}:{id}", name="{entity}_urn"),
        Affix("child", "{Entity}/{id}", name="{entity}_reference"),
    ],
    "UUID": [
        Punctuated(HEX, UUID),
        Punctuated(UUID, HEX, format="parquet"),
        Punctuated(HEX.replace("#", "^"), UUID, format="jsonl"),
        Punctuated("{" + UUID.replace("#", "^") + "}", HEX),
    ],
    "phone number": [
        Punctuated("(###) ###-####", "##########", "contact_phone", "phone_number"),
        Punctuated("##########", "###-###-####", "{entity}_phone", "main_phone", "parquet"),
        Punctuated("+1 ### ### ####", "+1##########", "caller_number", "msisdn"),
        Punctuated("###.###.####", "(###) ###-####", "{entity}_tel", "tel", "jsonl"),
    ],
    "fixed-width split": [
        Split("parent", {"state_part": 2, "county_part": 3}),
        Split("child", {"branch_code": 3, "serial_no": 5}),
        Split("parent", {"area": "NE NW SE SW", "{entity}_seq": 4}, format="parquet"),
        Split("child", {"district": 2, "unit": 4}, padded_parts=False),
        Split("parent", {"division": 2, "section": 2, "item_no": 3}),
    ],
    "separated split": [
        Split("parent", {"market": "EU US APAC", "{entity}_no": 0}, "-"),
        Split("child", {"tenant": "acme globex initech", "local_id": 0}, ":"),
        Split("parent", {"company_code": 4, "document_no": 6}, "_", format="parquet"),
        Split("child", {"fiscal_year": "2021 2022 2023", "sequence": 0}, "/", format="jsonl"),
        Split("parent", {"site": "LON NYC SYD", "zone": "A B C D", "slot": 0}, "|"),
    ],
    "list of ids": [
        Nested("{column}s", "jsonl"),
        Nested("{column}s", "parquet", absent=0.1),
        Nested("related_{table}", "jsonl", quoted=True, absent=0.2),
        Nested("{column}_list", "parquet", quoted=True),
    ],
    "list of structs": [
        Nested("lines", "jsonl", others=("qty",)),
        Nested("items", "parquet", others=("position", "price"), absent=0.1),
        Nested("{table}", "jsonl", ("id",), ("role",)),
        Nested("entries", "parquet", ("{entity}", "id"), ("qty", "role"), quoted=True),
    ],
    "JSON text": [
        Nested("properties", others=("source",)),
        Nested("payload", "parquet", others=("qty", "source"), quoted=True),
        Nested("metadata", path=("{entity}", "id"), others=("source",), absent=0.2),
        Nested("context", "jsonl", ("data", "{column}"), ("price",)),
    ],
    "delimited list": [
        Nested("{column}s"),
        Nested("{column}_list", text=("", "|", ""), absent=0.1),
        Nested("{table}", "parquet", text=("", "; ", "")),
        Nested("{column}s", text=("[", ", ", "]")),
    ],
    "timestamp to day": [
        Calendar("created_at", SECOND, "calendar", {"date": DAY}, ("weekday", "is_holiday")),
        Calendar("event_time", ISO + "Z", "dim_date", {"full_date": DAY}, ("year", "month", "weekday")),
        Calendar("booked_at", None, "daily_rates", {"day": DAY}, ("rate",), "parquet"),
        Calendar("logged_ts", ISO + ".%f", "dates", {"calendar_date": DAY}, ("quarter",), "jsonl"),
    ],
    "20240301": [
        Calendar("posted_on", DAY, "dim_date", {"date_key": "%Y%m%d"}, ("year", "month", "weekday")),
        Calendar("created_at", SECOND, "dim_day", {"day_id": "%Y%m%d"}, ("is_holiday",)),
        Calendar("entry_date_key", "%Y%m%d", "calendar", {"date": DAY}, ("weekday",), "parquet"),
        Calendar("budat", "%Y%m%d", "daily_rates", {"rate_date": DAY}, ("rate",)),
    ],
    "month": [
        Calendar("posted_on", DAY, "monthly_index", {"month": "%Y-%m"}, ("rate",)),
        Calendar("created_at", SECOND, "dim_month", {"month_key": "%Y%m"}, ("quarter", "year")),
        Calendar("booked_at", None, "budget", {"month_start": "%Y-%m-01"}, ("target",), "parquet"),
        Calendar("event_time", ISO + "Z", "periods", {"period": "%Y-%m"}, ("target",), "jsonl"),
    ],
    "(year, month)": [
        Calendar("posted_on", DAY, "monthly_targets", {"year": "%Y", "month": "%-m"}, ("target",)),
        Calendar("created_at", SECOND, "price_index", {"yr": "%Y", "mo": "%m"}, ("rate",)),
        Calendar("booked_at", None, "plan", {"plan_year": "%Y", "plan_month": "%-m"}, ("target",), "parquet"),
        Calendar("sold_at", ISO, "dim_month", {"year_num": "%Y", "month_num": "%-m"}, ("quarter",)),
    ],
    "validity, open end": [
        Versions("valid_from", "valid_to", None, event="sold_on", flag=("is_current", "True", "False")),
        Versions("effective_date", "expiry_date", "9999-12-31", event="txn_date", surrogate="{entity}_sk"),
        Versions("dbt_valid_from", "dbt_valid_to", None, SECOND, "created_at", SECOND, format="parquet"),
        Versions("start_ts", "end_ts", "9999-12-31 00:00:00", SECOND, "event_ts", SECOND, loaded="loaded_at"),
    ],
    "validity, closed end": [
        Versions("valid_from", "valid_to", "9999-12-31", event="posted_on", surrogate="{entity}_key"),
        Versions("start_date", "end_date", None, event="activity_date", flag=("current_flag", "Y", "N")),
        Versions(
            "eff_start", "eff_end", "9999-12-31 23:59:59", SECOND, "booked_at", SECOND, format="parquet"
        ),
        Versions("from_date", "thru_date", "9999-12-31", event="created_at", event_pattern=SECOND),
    ],
    "current row": [
        Versions("valid_from", "valid_to", None, flag=("is_current", "true", "false")),
        Versions("start_date", "end_date", "9999-12-31", surrogate="{entity}_sk"),
        Versions("dbt_valid_from", "dbt_valid_to", None, SECOND, format="parquet"),
        Versions("effective_from", "effective_to", "9999-12-31", flag=("current_ind", "Y", "N")),
    ],
    "polymorphic": [
        Polymorphic("comments", "commentable_type", "commentable_id", "{Entity}"),
        Polymorphic("audit_log", "table_name", "record_id", "{table}", 3),
        Polymorphic("attachments", "entity_type", "entity_id", "{ENTITY}", format="parquet"),
        Polymorphic("taggings", "model_type", "model_id", "App\\Models\\{Entity}", 3, "jsonl"),
    ],
}

COUNTERS = [
    Unrelated("supplier_invoices", "invoice_no", "INV-{:04}"),
    Unrelated("work_orders", "work_order_id", "ORD-{:04}"),
    Unrelated("support_tickets", "id", "tkt_{}"),
    Unrelated("vouchers", "voucher_number", "{:010}"),
    Unrelated("web_pages", "url", "https://www.example.com/pages/{}"),
    Unrelated(None, "batch_no", "B{:05}"),
    Unrelated(None, "cost_center", "{:06}"),
    Unrelated(None, "campaign_id", "cmp_{}"),
]
