def test_a_stateful_ingestion_block_changes_nothing(published):
    joins = published.joins()
    published.ingest(stateful_ingestion={"enabled": True, "remove_stale_metadata": True})
    assert joins and published.joins() == joins
    assert not published.live("urn:li:dataJob:")
