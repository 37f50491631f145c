"""The long-running process that watches a site's cameras."""
