# The config of both gateways in compose.yaml. Each variable that it names has to be under `environment` there.
listen: 0.0.0.0:8080
databaseEnv: HEDDLE_DATABASE
providers:
  anthropic: { apiKeyEnv: ANTHROPIC_API_KEY, baseUrlEnv: ANTHROPIC_UPSTREAM_URL }
keys:
  - { id: admin, keyEnv: HEDDLE_ADMIN_KEY, scopes: [admin] }
# If you raise these, raise stop_grace_period in compose.yaml and the timeouts in haproxy.cfg too.
timeouts: { reply: 10 minutes, drain: 10 minutes }
