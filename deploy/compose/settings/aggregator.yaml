# Alerts and receivers go here too, as in docs/alerts.md. Then: docker compose restart aggregator
public_url: http://127.0.0.1:8080
