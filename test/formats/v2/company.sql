CREATE TABLE heddle_version (version integer NOT NULL);
CREATE TABLE heddle_attempts (at bigint NOT NULL, id text NOT NULL, spend text NOT NULL, PRIMARY KEY (at, id));
CREATE TABLE heddle_meters (account text PRIMARY KEY, meter text NOT NULL);
CREATE TABLE heddle_reservations (
      id text PRIMARY KEY, lapses_at bigint NOT NULL, claim text NOT NULL, spend text NOT NULL);
CREATE TABLE heddle_totals (
      span bigint NOT NULL, start bigint NOT NULL, key text NOT NULL, tally text NOT NULL,
      PRIMARY KEY (span, start, key));
CREATE TABLE heddle_entries (key text PRIMARY KEY, expires_at bigint NOT NULL, value text NOT NULL);
CREATE INDEX heddle_entries_by_expiry ON heddle_entries (expires_at);
CREATE TABLE heddle_key_changes (number bigint PRIMARY KEY, change text NOT NULL);
CREATE TABLE heddle_requests (
      at bigint NOT NULL, id text NOT NULL, team text NOT NULL, key text NOT NULL, model text NOT NULL,
      request text NOT NULL, PRIMARY KEY (at, id, team, key, model));
CREATE TABLE heddle_losses (day bigint NOT NULL, key text NOT NULL, losses text NOT NULL, PRIMARY KEY (day, key));
CREATE TABLE heddle_digests (at bigint NOT NULL, id text NOT NULL, digests text NOT NULL, PRIMARY KEY (at, id));
CREATE TABLE heddle_leases (name text PRIMARY KEY, expires_at bigint NOT NULL, holder text NOT NULL);
CREATE TABLE heddle_windows (name text PRIMARY KEY, ends_at bigint NOT NULL, count integer NOT NULL);
CREATE TABLE heddle_dropped (until bigint NOT NULL);
INSERT INTO heddle_version VALUES (3);
INSERT INTO heddle_attempts VALUES (1801396800000, '08764248-1b9b-4bbb-b485-d768e659b7a8', '{"id":"08764248-1b9b-4bbb-b485-d768e659b7a8","at":"2027-01-31T12:00:00.000Z","providerName":"anthropic","modelName":"claude-sonnet-5-6","accounts":["key:Night-job","team:search"],"outcome":"success","usage":{"requests":1,"inputTokens":5008,"cacheReadTokens":0,"cacheWriteTokens":5008,"cacheWrite1hTokens":0,"outputTokens":6,"reasoningTokens":0,"totalTokens":5014},"partial":false,"cost":{"total":"0.01258","input":"0","cacheWrite":"0.01252","cacheRead":"0","output":"0.00006","saved":"-0.002504"}}');
INSERT INTO heddle_attempts VALUES (1801396801000, '789ecfef-074f-4b56-b9c8-8ecd9625d9a0', '{"id":"789ecfef-074f-4b56-b9c8-8ecd9625d9a0","at":"2027-01-31T12:00:01.000Z","providerName":"anthropic","modelName":"claude-sonnet-5-6","accounts":["key:Night-job","team:search"],"outcome":"success","usage":{"requests":1,"inputTokens":5016,"cacheReadTokens":0,"cacheWriteTokens":5016,"cacheWrite1hTokens":0,"outputTokens":6,"reasoningTokens":0,"totalTokens":5022},"partial":false,"cost":{"total":"0.0126","input":"0","cacheWrite":"0.01254","cacheRead":"0","output":"0.00006","saved":"-0.002508"}}');
INSERT INTO heddle_meters VALUES ('key:Night-job', '{"reserved":{"usd":"0","tokens":0},"inFlight":0,"periods":{"day:2027-01-31":{"used":{"usd":"0.02518","tokens":10036}},"week:2027-01-25":{"used":{"usd":"0.02518","tokens":10036}},"month:2027-01-01":{"used":{"usd":"0.02518","tokens":10036}},"all":{"used":{"usd":"0.02518","tokens":10036}}}}');
INSERT INTO heddle_meters VALUES ('team:search', '{"reserved":{"usd":"0","tokens":0},"inFlight":0,"periods":{"day:2027-01-31":{"used":{"usd":"0.02518","tokens":10036}},"week:2027-01-25":{"used":{"usd":"0.02518","tokens":10036}},"month:2027-01-01":{"used":{"usd":"0.02518","tokens":10036}},"all":{"used":{"usd":"0.02518","tokens":10036}}}}');
INSERT INTO heddle_totals VALUES (86400000, 1801353600000, '["anthropic/claude-sonnet-5-6",["key:Night-job","team:search"]]', '{"day":"2027-01-31","model":"anthropic/claude-sonnet-5-6","accounts":["key:Night-job","team:search"],"requests":2,"estimatedRequests":0,"unpricedRequests":0,"inputTokens":10024,"cacheReadTokens":0,"cacheWriteTokens":10024,"outputTokens":12,"totalTokens":10036,"cost":"0.02518","saved":"-0.005012"}');
INSERT INTO heddle_totals VALUES (3600000, 1801396800000, '["anthropic/claude-sonnet-5-6",["key:Night-job","team:search"]]', '{"day":"2027-01-31","model":"anthropic/claude-sonnet-5-6","accounts":["key:Night-job","team:search"],"requests":2,"estimatedRequests":0,"unpricedRequests":0,"inputTokens":10024,"cacheReadTokens":0,"cacheWriteTokens":10024,"outputTokens":12,"totalTokens":10036,"cost":"0.02518","saved":"-0.005012"}');
INSERT INTO heddle_key_changes VALUES (1, '{"version":1,"at":"2027-01-31T12:00:00.000Z","by":"key:root","action":"add","key":{"id":"Night-job","name":"Night job","team":"search","expires":"2030-01-01","models":["anthropic/*"],"requestsPerMinute":9,"budget":{"usd":5,"per":"day"},"cache":{"auto":true},"sha256":"82badc6dc1636ddd02ad3cae743ece39d8857c5cf770e241883bf4fb3aa91993","label":"hd-73B...2nY"}}');
INSERT INTO heddle_key_changes VALUES (2, '{"version":1,"at":"2027-01-31T12:00:00.000Z","by":"key:root","action":"add","key":{"id":"old","name":"old","sha256":"36b26fc318796c9a9399c1e322f32315bdcfa2278da1feae20768062cbe95aee","label":"hd-neg...zKg"}}');
INSERT INTO heddle_key_changes VALUES (3, '{"version":1,"at":"2027-01-31T12:00:00.000Z","by":"key:root","action":"update","key":{"id":"Night-job","name":"Night job","team":"search","expires":"2030-01-01","models":["anthropic/*"],"requestsPerMinute":9,"budget":{"usd":7},"cache":{"auto":true},"sha256":"82badc6dc1636ddd02ad3cae743ece39d8857c5cf770e241883bf4fb3aa91993","label":"hd-73B...2nY"}}');
INSERT INTO heddle_key_changes VALUES (4, '{"version":1,"at":"2027-01-31T12:00:00.000Z","by":"key:root","action":"revoke","key":{"id":"old","name":"old","sha256":"36b26fc318796c9a9399c1e322f32315bdcfa2278da1feae20768062cbe95aee","label":"hd-neg...zKg"}}');
INSERT INTO heddle_requests VALUES (1801396800000, '633f0cbd-4d55-4c88-bc9f-fe3b130ad3c8', 'search', 'Night-job', 'anthropic/claude-sonnet-5-6', '{"id":"633f0cbd-4d55-4c88-bc9f-fe3b130ad3c8","at":"2027-01-31T12:00:00.000Z","endpoint":"/v1/messages","team":"search","key":"Night-job","model":"anthropic/claude-sonnet-5-6","status":200,"millis":0,"cost":"0.01258","attempts":[{"route":"anthropic/claude-sonnet-5-6","outcome":"success","inputTokens":5008,"cacheReadTokens":0,"cacheWriteTokens":5008,"outputTokens":6,"cost":"0.01258"}]}');
INSERT INTO heddle_requests VALUES (1801396801000, '36e51453-fc22-464d-b999-bf1dcd8dbd4c', 'search', 'Night-job', 'anthropic/claude-sonnet-5-6', '{"id":"36e51453-fc22-464d-b999-bf1dcd8dbd4c","at":"2027-01-31T12:00:01.000Z","endpoint":"/v1/messages","team":"search","key":"Night-job","model":"anthropic/claude-sonnet-5-6","status":200,"millis":0,"cost":"0.0126","attempts":[{"route":"anthropic/claude-sonnet-5-6","outcome":"success","inputTokens":5016,"cacheReadTokens":0,"cacheWriteTokens":5016,"outputTokens":6,"cost":"0.0126"}]}');
INSERT INTO heddle_losses VALUES (1801353600000, '["2027-01-31","search","Night-job","anthropic/claude-sonnet-5-6"]', '{"examined":2,"skipped":0,"roots":{"systemChanged system":{"cause":"systemChanged","summary":"The system prompt changes, at system.","fix":"Keep the system prompt fixed. Put times, names and other changing text in the newest user message.","requests":1,"lostTokens":5008,"lostCost":"0.0120192"}},"costsOfFixes":{},"day":"2027-01-31","team":"search","key":"Night-job","model":"anthropic/claude-sonnet-5-6"}');
INSERT INTO heddle_leases VALUES ('doctor', 1798720399033, '83be98db-79fd-4ff4-bd46-823e4c02acaa');
INSERT INTO heddle_leases VALUES ('alert:["team:search","month","2027-01-01T00:00:00.000Z",0.04,null,0.5]', 1798849982405, 'sent');
INSERT INTO heddle_windows VALUES ('Night-job', 1801396860000, 2);
INSERT INTO heddle_windows VALUES ('team:search', 1801396860000, 2);
INSERT INTO heddle_dropped VALUES (1793577600000);
