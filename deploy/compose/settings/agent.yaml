# For your own cameras, put `cameras` in place of this line, as in docs/agent.md. Then: docker compose restart agent
demo: 2
