SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.heddle_attempts (
    at bigint NOT NULL,
    id text NOT NULL,
    spend text NOT NULL
);
CREATE TABLE public.heddle_digests (
    at bigint NOT NULL,
    id text NOT NULL,
    digests text NOT NULL
);
CREATE TABLE public.heddle_dropped (
    until bigint NOT NULL
);
CREATE TABLE public.heddle_entries (
    key text NOT NULL,
    expires_at bigint NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.heddle_key_changes (
    number bigint NOT NULL,
    change text NOT NULL
);
CREATE TABLE public.heddle_leases (
    name text NOT NULL,
    expires_at bigint NOT NULL,
    holder text NOT NULL
);
CREATE TABLE public.heddle_losses (
    day bigint NOT NULL,
    key text NOT NULL,
    losses text NOT NULL
);
CREATE TABLE public.heddle_meters (
    account text NOT NULL,
    meter text NOT NULL
);
CREATE TABLE public.heddle_requests (
    at bigint NOT NULL,
    id text NOT NULL,
    team text NOT NULL,
    key text NOT NULL,
    model text NOT NULL,
    request text NOT NULL
);
CREATE TABLE public.heddle_reservations (
    id text NOT NULL,
    lapses_at bigint NOT NULL,
    claim text NOT NULL,
    spend text NOT NULL
);
CREATE TABLE public.heddle_totals (
    span bigint NOT NULL,
    start bigint NOT NULL,
    key text NOT NULL,
    tally text NOT NULL
);
CREATE TABLE public.heddle_version (
    version integer NOT NULL
);
CREATE TABLE public.heddle_windows (
    name text NOT NULL,
    ends_at bigint NOT NULL,
    count integer NOT NULL
);
INSERT INTO public.heddle_attempts VALUES (1798786526226, '8b72c154-1ccf-4df4-b77e-f400786d9b91', '{"id":"8b72c154-1ccf-4df4-b77e-f400786d9b91","at":"2027-01-01T06:55:26.226Z","providerName":"openai","modelName":"gpt-5.6-luna","accounts":["key:app","team:search"],"outcome":"success","usage":{"requests":1,"inputTokens":4,"cacheReadTokens":0,"cacheWriteTokens":0,"cacheWrite1hTokens":0,"outputTokens":2,"reasoningTokens":0,"totalTokens":6},"partial":false,"cost":{"total":"0.0000032","input":"0.0000008","cacheWrite":"0","cacheRead":"0","output":"0.0000024","saved":"0"}}');
INSERT INTO public.heddle_attempts VALUES (1798786526418, '34067af3-154c-459c-a27c-38cb706dce0b', '{"id":"34067af3-154c-459c-a27c-38cb706dce0b","at":"2027-01-01T06:55:26.418Z","providerName":"anthropic","modelName":"claude-sonnet-5-6","accounts":["key:app","team:search"],"outcome":"success","usage":{"requests":1,"inputTokens":228,"cacheReadTokens":0,"cacheWriteTokens":0,"cacheWrite1hTokens":0,"outputTokens":2,"reasoningTokens":0,"totalTokens":230},"partial":false,"cost":{"total":"0.000476","input":"0.000456","cacheWrite":"0","cacheRead":"0","output":"0.00002","saved":"0"}}');
INSERT INTO public.heddle_attempts VALUES (1798786534934, 'b4772021-9ed3-4252-81b3-76c4d0a81116', '{"id":"b4772021-9ed3-4252-81b3-76c4d0a81116","at":"2027-01-01T06:55:34.934Z","providerName":"anthropic","modelName":"claude-sonnet-5-6","accounts":["key:ada","team:search"],"outcome":"success","usage":{"requests":1,"inputTokens":3912,"cacheReadTokens":0,"cacheWriteTokens":3912,"cacheWrite1hTokens":0,"outputTokens":2,"reasoningTokens":0,"totalTokens":3914},"partial":false,"cost":{"total":"0.0098","input":"0","cacheWrite":"0.00978","cacheRead":"0","output":"0.00002","saved":"-0.001956"}}');
INSERT INTO public.heddle_attempts VALUES (1798786535046, 'e22eab87-b571-450a-b4f5-0c551a236b34', '{"id":"e22eab87-b571-450a-b4f5-0c551a236b34","at":"2027-01-01T06:55:35.046Z","providerName":"anthropic","modelName":"claude-sonnet-5-6","accounts":["key:ada","team:search"],"outcome":"success","usage":{"requests":1,"inputTokens":3922,"cacheReadTokens":0,"cacheWriteTokens":3922,"cacheWrite1hTokens":0,"outputTokens":2,"reasoningTokens":0,"totalTokens":3924},"partial":false,"cost":{"total":"0.009825","input":"0","cacheWrite":"0.009805","cacheRead":"0","output":"0.00002","saved":"-0.001961"}}');
INSERT INTO public.heddle_attempts VALUES (1798786536461, 'aed5b904-befc-4288-bee7-6b88465e1ad1', '{"id":"aed5b904-befc-4288-bee7-6b88465e1ad1","at":"2027-01-01T06:55:36.461Z","providerName":"anthropic","modelName":"claude-sonnet-5-6","accounts":["key:ada","team:search"],"outcome":"success","usage":{"requests":1,"inputTokens":3932,"cacheReadTokens":0,"cacheWriteTokens":3932,"cacheWrite1hTokens":0,"outputTokens":2,"reasoningTokens":0,"totalTokens":3934},"partial":false,"cost":{"total":"0.00985","input":"0","cacheWrite":"0.00983","cacheRead":"0","output":"0.00002","saved":"-0.001966"}}');
INSERT INTO public.heddle_digests VALUES (1798786536720, 'e65bf652-c090-44de-a4a0-7b8c8dcbc80d', '[{"origin":{"day":"2027-01-01","team":"search","key":"ada","model":"anthropic/claude-sonnet-5-6","hasKeepWarm":false,"hasAutopilot":true},"entry":{"outline":{"version":1,"protocol":"anthropic","provider":"anthropic","model":"claude-sonnet-5-6","settings":{},"automaticPoint":true,"blocks":[{"path":"system","section":"system","kind":"text","digest":"384680cc89d59d38","samples":["20cab35120f65c66","708db0454073a922"],"size":15617,"tokens":3908},{"path":"messages[0].content","section":"messages","kind":"text","digest":"7e4d19c1419bd9af","size":2,"tokens":4},{"path":"messages[1].content","section":"messages","kind":"text","digest":"3fc4ef80183e0f6e","size":6,"tokens":5},{"path":"messages[2].content","section":"messages","kind":"text","digest":"f966d56cef6afcad","size":8,"tokens":5},{"path":"messages[3].content","section":"messages","kind":"text","digest":"3fc4ef80183e0f6e","size":6,"tokens":5},{"path":"messages[4].content","section":"messages","kind":"text","digest":"f966d56cef6afcad","size":8,"tokens":5}]},"at":1798786536461,"usage":{"requests":1,"inputTokens":3932,"cacheReadTokens":0,"cacheWriteTokens":3932,"cacheWrite1hTokens":0,"outputTokens":2,"reasoningTokens":0,"totalTokens":3934},"cost":{"total":"0.00985","input":"0","cacheWrite":"0.00983","cacheRead":"0","output":"0.00002","saved":"-0.001966"},"owner":"ada","isUnrenewable":false,"hasAutomaticPoints":false,"endsInToolCall":false}}]');
INSERT INTO public.heddle_dropped VALUES (1790985600000);
INSERT INTO public.heddle_entries VALUES ('3a1f860acffded404faa00e1caaa6438adc0912df14cb1fe4ee08e3bf624a975', 1801378526324, 'openai/ 6');
INSERT INTO public.heddle_entries VALUES ('43f76e7464d422ac954342aef60b450050609065fced62c6a5b21054e17bfd0d', 1801378526324, 'openai/ 6');
INSERT INTO public.heddle_entries VALUES ('8a32cf2e0d5cf98963f2a35d28fce4ce4c6fedbf84dbf41950b59c90c1759f17', 1801378526554, 'BEc1TReo7Qsgq/lD3Tw1IJvxiF0e1Up+6ZxGTrMBf4Z8vKmDQFH61TuhgFeWpuahTZABIcfD1+StrLpMKA/DqKp6OJoR0C6esIrmWa5gMUUUhaDoN+0AYgnxTwBJl1ANlrDYX7tU0GM23/o2zJTOPZGBK5CDvppykZ+8gjEGB9YYaA5aNllEQpWvBE/dXfBjV75zZpdaZGpdjRWv8cEQnR56hSgWuy4g7FscCf1vT++YeLpnNJCxd0xsW/xs/3FwxC0WC2BYpyEazzPDcx5EZIAmql7JtWdV1fqO');
INSERT INTO public.heddle_key_changes VALUES (1, '{"version":1,"at":"2027-01-01T06:55:34.562Z","by":"cli:root","action":"add","key":{"id":"ada","name":"Ada","team":"search","budget":{"usd":5,"per":"week"},"requestsPerMinute":20,"sha256":"32bb419ed3d6f965c6e332770bbc5065e796dc4b951e5c2e2b743b2930134158","label":"hd-TOg...tY0"}}');
INSERT INTO public.heddle_key_changes VALUES (2, '{"version":1,"at":"2027-01-01T06:55:34.725Z","by":"cli:root","action":"add","key":{"id":"gone","sha256":"4c4c68f1b88c8a49bda95a0df4958a122039334c4c5bfb9218ba07e8d2518d10","label":"hd-WDs...LK4"}}');
INSERT INTO public.heddle_key_changes VALUES (3, '{"version":1,"at":"2027-01-01T06:55:34.813Z","by":"cli:root","action":"revoke","key":{"id":"gone","sha256":"4c4c68f1b88c8a49bda95a0df4958a122039334c4c5bfb9218ba07e8d2518d10","label":"hd-WDs...LK4"}}');
INSERT INTO public.heddle_leases VALUES ('alert:["team:search","month","2027-01-01T00:00:00.000Z",1,null,0.0001]', 1801526400098, 'sent');
INSERT INTO public.heddle_leases VALUES ('doctor', 1798786550221, '85899655-ddb7-4209-a403-936b18708e1e');
INSERT INTO public.heddle_leases VALUES ('alert:["key:ada","week","2026-12-28T00:00:00.000Z",5,null,0.0001]', 1799107200040, 'sent');
INSERT INTO public.heddle_losses VALUES (1798761600000, '["2027-01-01","search","ada","anthropic/claude-sonnet-5-6"]', '{"examined":2,"skipped":0,"roots":{"systemChanged system":{"cause":"systemChanged","summary":"The system prompt changes, at system.","fix":"Keep the system prompt fixed. Put times, names and other changing text in the newest user message.","requests":1,"lostTokens":3912,"lostCost":"0.0093888"}},"costsOfFixes":{},"day":"2027-01-01","team":"search","key":"ada","model":"anthropic/claude-sonnet-5-6"}');
INSERT INTO public.heddle_meters VALUES ('key:app', '{"reserved":{"usd":"0","tokens":0},"inFlight":0,"periods":{"day:2027-01-01":{"used":{"usd":"0.0004792","tokens":236}},"week:2026-12-28":{"used":{"usd":"0.0004792","tokens":236}},"month:2027-01-01":{"used":{"usd":"0.0004792","tokens":236}},"all":{"used":{"usd":"0.0004792","tokens":236}}}}');
INSERT INTO public.heddle_meters VALUES ('key:ada', '{"reserved":{"usd":"0.000108","tokens":108},"inFlight":1,"periods":{"day:2027-01-01":{"used":{"usd":"0.029475","tokens":11772}},"week:2026-12-28":{"used":{"usd":"0.029475","tokens":11772}},"month:2027-01-01":{"used":{"usd":"0.029475","tokens":11772}},"all":{"used":{"usd":"0.029475","tokens":11772}}}}');
INSERT INTO public.heddle_meters VALUES ('team:search', '{"reserved":{"usd":"0.000108","tokens":108},"inFlight":1,"periods":{"day:2027-01-01":{"used":{"usd":"0.0299542","tokens":12008}},"week:2026-12-28":{"used":{"usd":"0.0299542","tokens":12008}},"month:2027-01-01":{"used":{"usd":"0.0299542","tokens":12008}},"all":{"used":{"usd":"0.0299542","tokens":12008}}}}');
INSERT INTO public.heddle_requests VALUES (1798786526160, '5a9275f9-d813-4f1a-8ee9-4e1c5aa9e03a', 'search', 'app', 'openai/gpt-5.6-luna', '{"id":"5a9275f9-d813-4f1a-8ee9-4e1c5aa9e03a","at":"2027-01-01T06:55:26.160Z","endpoint":"/v1/responses","team":"search","key":"app","model":"openai/gpt-5.6-luna","status":200,"millis":187,"cost":"0.0000032","attempts":[{"route":"openai/gpt-5.6-luna","outcome":"success","inputTokens":4,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":2,"cost":"0.0000032"}]}');
INSERT INTO public.heddle_requests VALUES (1798786526367, '65fd8ddc-9440-40eb-803c-0139e77ce936', 'search', 'app', 'anthropic/claude-sonnet-5-6', '{"id":"65fd8ddc-9440-40eb-803c-0139e77ce936","at":"2027-01-01T06:55:26.367Z","endpoint":"/v1/responses","team":"search","key":"app","model":"anthropic/claude-sonnet-5-6","status":200,"millis":199,"cost":"0.000476","attempts":[{"route":"anthropic/claude-sonnet-5-6","outcome":"success","inputTokens":228,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":2,"cost":"0.000476"}]}');
INSERT INTO public.heddle_requests VALUES (1798786534888, '9b134cc1-bde2-49f1-8c3c-a4bd812482d8', 'search', 'ada', 'anthropic/claude-sonnet-5-6', '{"id":"9b134cc1-bde2-49f1-8c3c-a4bd812482d8","at":"2027-01-01T06:55:34.888Z","endpoint":"/v1/messages","team":"search","key":"ada","model":"anthropic/claude-sonnet-5-6","status":200,"millis":131,"cost":"0.0098","attempts":[{"route":"anthropic/claude-sonnet-5-6","outcome":"success","inputTokens":3912,"cacheReadTokens":0,"cacheWriteTokens":3912,"outputTokens":2,"cost":"0.0098"}]}');
INSERT INTO public.heddle_requests VALUES (1798786535024, '6591a154-97a2-4d67-b937-4009864dabfb', 'search', 'ada', 'anthropic/claude-sonnet-5-6', '{"id":"6591a154-97a2-4d67-b937-4009864dabfb","at":"2027-01-01T06:55:35.024Z","endpoint":"/v1/messages","team":"search","key":"ada","model":"anthropic/claude-sonnet-5-6","status":200,"millis":81,"cost":"0.009825","attempts":[{"route":"anthropic/claude-sonnet-5-6","outcome":"success","inputTokens":3922,"cacheReadTokens":0,"cacheWriteTokens":3922,"outputTokens":2,"cost":"0.009825"}]}');
INSERT INTO public.heddle_requests VALUES (1798786536399, '2ac6a49f-3be8-4031-8833-5ca0d11cb168', 'search', 'ada', 'anthropic/claude-sonnet-5-6', '{"id":"2ac6a49f-3be8-4031-8833-5ca0d11cb168","at":"2027-01-01T06:55:36.399Z","endpoint":"/v1/messages","team":"search","key":"ada","model":"anthropic/claude-sonnet-5-6","status":200,"millis":200,"cost":"0.00985","attempts":[{"route":"anthropic/claude-sonnet-5-6","outcome":"success","inputTokens":3932,"cacheReadTokens":0,"cacheWriteTokens":3932,"outputTokens":2,"cost":"0.00985"}]}');
INSERT INTO public.heddle_reservations VALUES ('09e0a301-ae2c-403e-804a-7f9ae58ed92f', 1798786551387, '{"accounts":["key:ada","team:search"],"amount":{"usd":"0.000108","tokens":108}}', '{"outcome":"interrupted","usage":{"requests":0,"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"cacheWrite1hTokens":0,"outputTokens":0,"reasoningTokens":0,"totalTokens":0},"partial":true,"id":"09e0a301-ae2c-403e-804a-7f9ae58ed92f","at":"2027-01-01T06:55:36.384Z","providerName":"chat","modelName":"tiny","accounts":["key:ada","team:search"],"estimate":{"requests":1,"inputTokens":1,"cacheReadTokens":0,"cacheWriteTokens":0,"cacheWrite1hTokens":0,"outputTokens":100,"reasoningTokens":0,"totalTokens":101},"cost":{"total":"0.000101","input":"0.000001","cacheWrite":"0","cacheRead":"0","output":"0.0001","saved":"0","estimatedRequests":1}}');
INSERT INTO public.heddle_totals VALUES (86400000, 1798761600000, '["openai/gpt-5.6-luna",["key:app","team:search"]]', '{"day":"2027-01-01","model":"openai/gpt-5.6-luna","accounts":["key:app","team:search"],"requests":1,"estimatedRequests":0,"unpricedRequests":0,"inputTokens":4,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":2,"totalTokens":6,"cost":"0.0000032","saved":"0"}');
INSERT INTO public.heddle_totals VALUES (3600000, 1798783200000, '["openai/gpt-5.6-luna",["key:app","team:search"]]', '{"day":"2027-01-01","model":"openai/gpt-5.6-luna","accounts":["key:app","team:search"],"requests":1,"estimatedRequests":0,"unpricedRequests":0,"inputTokens":4,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":2,"totalTokens":6,"cost":"0.0000032","saved":"0"}');
INSERT INTO public.heddle_totals VALUES (86400000, 1798761600000, '["anthropic/claude-sonnet-5-6",["key:app","team:search"]]', '{"day":"2027-01-01","model":"anthropic/claude-sonnet-5-6","accounts":["key:app","team:search"],"requests":1,"estimatedRequests":0,"unpricedRequests":0,"inputTokens":228,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":2,"totalTokens":230,"cost":"0.000476","saved":"0"}');
INSERT INTO public.heddle_totals VALUES (3600000, 1798783200000, '["anthropic/claude-sonnet-5-6",["key:app","team:search"]]', '{"day":"2027-01-01","model":"anthropic/claude-sonnet-5-6","accounts":["key:app","team:search"],"requests":1,"estimatedRequests":0,"unpricedRequests":0,"inputTokens":228,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":2,"totalTokens":230,"cost":"0.000476","saved":"0"}');
INSERT INTO public.heddle_totals VALUES (86400000, 1798761600000, '["anthropic/claude-sonnet-5-6",["key:ada","team:search"]]', '{"day":"2027-01-01","model":"anthropic/claude-sonnet-5-6","accounts":["key:ada","team:search"],"requests":3,"estimatedRequests":0,"unpricedRequests":0,"inputTokens":11766,"cacheReadTokens":0,"cacheWriteTokens":11766,"outputTokens":6,"totalTokens":11772,"cost":"0.029475","saved":"-0.005883"}');
INSERT INTO public.heddle_totals VALUES (3600000, 1798783200000, '["anthropic/claude-sonnet-5-6",["key:ada","team:search"]]', '{"day":"2027-01-01","model":"anthropic/claude-sonnet-5-6","accounts":["key:ada","team:search"],"requests":3,"estimatedRequests":0,"unpricedRequests":0,"inputTokens":11766,"cacheReadTokens":0,"cacheWriteTokens":11766,"outputTokens":6,"totalTokens":11772,"cost":"0.029475","saved":"-0.005883"}');
INSERT INTO public.heddle_version VALUES (3);
INSERT INTO public.heddle_windows VALUES ('app', 1798786586162, 2);
INSERT INTO public.heddle_windows VALUES ('ada', 1798786594835, 6);
ALTER TABLE ONLY public.heddle_attempts
    ADD CONSTRAINT heddle_attempts_pkey PRIMARY KEY (at, id);
ALTER TABLE ONLY public.heddle_digests
    ADD CONSTRAINT heddle_digests_pkey PRIMARY KEY (at, id);
ALTER TABLE ONLY public.heddle_entries
    ADD CONSTRAINT heddle_entries_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.heddle_key_changes
    ADD CONSTRAINT heddle_key_changes_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.heddle_leases
    ADD CONSTRAINT heddle_leases_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.heddle_losses
    ADD CONSTRAINT heddle_losses_pkey PRIMARY KEY (day, key);
ALTER TABLE ONLY public.heddle_meters
    ADD CONSTRAINT heddle_meters_pkey PRIMARY KEY (account);
ALTER TABLE ONLY public.heddle_requests
    ADD CONSTRAINT heddle_requests_pkey PRIMARY KEY (at, id, team, key, model);
ALTER TABLE ONLY public.heddle_reservations
    ADD CONSTRAINT heddle_reservations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.heddle_totals
    ADD CONSTRAINT heddle_totals_pkey PRIMARY KEY (span, start, key);
ALTER TABLE ONLY public.heddle_windows
    ADD CONSTRAINT heddle_windows_pkey PRIMARY KEY (name);
CREATE INDEX heddle_entries_by_expiry ON public.heddle_entries USING btree (expires_at);
