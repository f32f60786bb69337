# The config that the image comes with: one gateway on SQLite, for every vendor whose key variable is set.
listen: 0.0.0.0:8080
database: /data/heddle.db
keys:
  - { id: admin, keyEnv: HEDDLE_ADMIN_KEY, scopes: [admin] }
