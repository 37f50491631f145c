"""The wire contract between sites and the cloud."""
