"""The aggregator: ingest, store, API and console."""
