name: coder
model:
  model_id: claude-sonnet
mcp_servers:
  files:
    command: node
    args: [server.js, --root, "."]
    cwd: tools
    env:
      LOG_LEVEL: warn
    env_from:
      TOKEN: FILES_TOKEN
    needs_approval: true
  tracker:
    url_env: TRACKER_URL
    headers:
      x-team: weavers
    headers_env:
      Authorization: TRACKER_LOGIN
    prefix: tracker
    only: [read, write]
    needs_approval: [write]
    timeout: 90 seconds
  docs:
    url: https://docs.example/mcp
