SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.heddle_approvals (
    execution text NOT NULL,
    approvals text NOT NULL,
    checkpoint text NOT NULL
);
CREATE TABLE public.heddle_cluster_locks (
    shard_id character varying(50) NOT NULL,
    address character varying(255) NOT NULL,
    acquired_at timestamp without time zone NOT NULL
);
CREATE TABLE public.heddle_cluster_messages (
    id bigint NOT NULL,
    rowid bigint NOT NULL,
    message_id character varying(255),
    shard_id character varying(50) NOT NULL,
    entity_type character varying(150) NOT NULL,
    entity_id character varying(255) NOT NULL,
    kind integer NOT NULL,
    tag character varying(50),
    payload text,
    headers text,
    trace_id character varying(32),
    span_id character varying(16),
    sampled boolean,
    processed boolean DEFAULT false NOT NULL,
    request_id bigint NOT NULL,
    reply_id bigint,
    last_reply_id bigint,
    last_read timestamp without time zone,
    deliver_at bigint
);
CREATE SEQUENCE public.heddle_cluster_messages_rowid_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.heddle_cluster_messages_rowid_seq OWNED BY public.heddle_cluster_messages.rowid;
CREATE TABLE public.heddle_cluster_migrations (
    migration_id integer NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    name text NOT NULL
);
CREATE TABLE public.heddle_cluster_replies (
    id bigint NOT NULL,
    rowid bigint NOT NULL,
    kind integer,
    request_id bigint NOT NULL,
    payload text NOT NULL,
    sequence integer,
    acked boolean DEFAULT false NOT NULL
);
CREATE SEQUENCE public.heddle_cluster_replies_rowid_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.heddle_cluster_replies_rowid_seq OWNED BY public.heddle_cluster_replies.rowid;
CREATE TABLE public.heddle_cluster_runners (
    machine_id integer NOT NULL,
    address character varying(255) NOT NULL,
    runner text NOT NULL,
    healthy boolean DEFAULT true NOT NULL,
    last_heartbeat timestamp without time zone DEFAULT now() NOT NULL
);
CREATE SEQUENCE public.heddle_cluster_runners_machine_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.heddle_cluster_runners_machine_id_seq OWNED BY public.heddle_cluster_runners.machine_id;
CREATE TABLE public.heddle_runs (
    id text NOT NULL,
    run_id text NOT NULL,
    agent text NOT NULL,
    execution text NOT NULL,
    digest text NOT NULL,
    request text NOT NULL,
    outcome text,
    begun boolean DEFAULT false NOT NULL,
    cancelled boolean DEFAULT false NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    ended_at timestamp with time zone
);
ALTER TABLE ONLY public.heddle_cluster_messages ALTER COLUMN rowid SET DEFAULT nextval('public.heddle_cluster_messages_rowid_seq'::regclass);
ALTER TABLE ONLY public.heddle_cluster_replies ALTER COLUMN rowid SET DEFAULT nextval('public.heddle_cluster_replies_rowid_seq'::regclass);
ALTER TABLE ONLY public.heddle_cluster_runners ALTER COLUMN machine_id SET DEFAULT nextval('public.heddle_cluster_runners_machine_id_seq'::regclass);
INSERT INTO public.heddle_approvals VALUES ('49be417ad74080a0.db4ee150-9822-4b5d-8948-537a6d989cb3', '{"version":1,"content":{"round":1,"asked":[{"id":"cy","decision":{"approved":true}}],"held":[{"id":"cy","name":"pay","arguments":{"to":"cy"}}],"taken":["cy"]}}', '{"version":1,"content":{"version":1,"checkpointId":"15fd1abb-d91c-427d-96e7-228c420d70b4:6","sequence":6,"node":"toolCall","status":"suspended","reason":"A tool call needs approval.","approved":[0],"runId":"15fd1abb-d91c-427d-96e7-228c420d70b4","conversationId":"15fd1abb-d91c-427d-96e7-228c420d70b4","runStep":1,"messages":[{"role":"user","parts":[{"type":"text","text":"cy"}]},{"role":"assistant","parts":[{"type":"toolCall","id":"look_1","name":"look","arguments":{}},{"type":"toolCall","id":"cy","name":"pay","arguments":{"to":"cy"}}],"providerName":"test","modelName":"test"}],"usage":{"requests":1,"inputTokens":10,"cacheReadTokens":0,"cacheWriteTokens":0,"cacheWrite1hTokens":0,"outputTokens":5,"reasoningTokens":0,"totalTokens":15},"cost":{"total":"0.1","input":"0.04","cacheWrite":"0","cacheRead":"0","output":"0.06","saved":"0"},"unpricedRequests":0,"outputRetries":0,"diagnostics":[],"reply":{"finishReason":"toolCalls"},"returns":[{"type":"toolResult","toolCallId":"look_1","name":"look","content":null},null],"pendingToolCalls":[{"type":"toolCall","id":"cy","name":"pay","arguments":{"to":"cy"}}],"metadata":{}}}');
INSERT INTO public.heddle_approvals VALUES ('49be417ad74080a0.0bddb10d-d80a-4cc5-929a-3a6208c5ef8c', '{"version":1,"content":{"round":2,"asked":[{"id":"ann","decision":{"approved":true}},{"id":"bob"}],"held":[{"id":"bob","name":"pay","arguments":{"to":"bob"}}]}}', '{"version":1,"content":{"version":1,"checkpointId":"dddef495-5376-48f6-8e69-9d1455d03caa:9","sequence":9,"node":"toolCall","status":"suspended","reason":"A tool call needs approval.","approved":[1],"runId":"dddef495-5376-48f6-8e69-9d1455d03caa","conversationId":"dddef495-5376-48f6-8e69-9d1455d03caa","runStep":1,"messages":[{"role":"user","parts":[{"type":"text","text":"ann bob"}]},{"role":"assistant","parts":[{"type":"toolCall","id":"look_1","name":"look","arguments":{}},{"type":"toolCall","id":"ann","name":"pay","arguments":{"to":"ann"}},{"type":"toolCall","id":"bob","name":"pay","arguments":{"to":"bob"}}],"providerName":"test","modelName":"test"}],"usage":{"requests":1,"inputTokens":10,"cacheReadTokens":0,"cacheWriteTokens":0,"cacheWrite1hTokens":0,"outputTokens":5,"reasoningTokens":0,"totalTokens":15},"cost":{"total":"0.1","input":"0.04","cacheWrite":"0","cacheRead":"0","output":"0.06","saved":"0"},"unpricedRequests":0,"outputRetries":0,"diagnostics":[],"reply":{"finishReason":"toolCalls"},"returns":[{"type":"toolResult","toolCallId":"look_1","name":"look","content":null},{"type":"toolResult","toolCallId":"ann","name":"pay","content":{"paid":"ann"}},null],"pendingToolCalls":[{"type":"toolCall","id":"bob","name":"pay","arguments":{"to":"bob"}}],"metadata":{}}}');
INSERT INTO public.heddle_cluster_messages VALUES (264647780247539712, 3, 'Workflow/heddle/run/49be417ad74080a0.db4ee150-9822-4b5d-8948-537a6d989cb3/activity/model-1.1/1', '49be417ad74080a0:58', 'Workflow/heddle/run', '49be417ad74080a0.db4ee150-9822-4b5d-8948-537a6d989cb3', 0, 'activity', '{"name":"model-1.1","attempt":1}', '{}', 'noop', 'noop', false, true, 264647780247539712, NULL, 264647780683747328, '2027-01-01 06:55:47.776939', NULL);
INSERT INTO public.heddle_cluster_messages VALUES (264647780822159360, 4, 'Workflow/heddle/run/49be417ad74080a0.db4ee150-9822-4b5d-8948-537a6d989cb3/activity/approval-1.1/1', '49be417ad74080a0:58', 'Workflow/heddle/run', '49be417ad74080a0.db4ee150-9822-4b5d-8948-537a6d989cb3', 0, 'activity', '{"name":"approval-1.1","attempt":1}', '{}', 'noop', 'noop', false, true, 264647780822159360, NULL, 264647780918628352, '2027-01-01 06:55:47.878687', NULL);
INSERT INTO public.heddle_cluster_messages VALUES (264647781090594816, 5, 'Workflow/heddle/run/49be417ad74080a0.db4ee150-9822-4b5d-8948-537a6d989cb3/activity/tool-1-0.1/1', '49be417ad74080a0:58', 'Workflow/heddle/run', '49be417ad74080a0.db4ee150-9822-4b5d-8948-537a6d989cb3', 0, 'activity', '{"name":"tool-1-0.1","attempt":1}', '{}', 'noop', 'noop', false, true, 264647781090594816, NULL, 264647781329670144, '2027-01-01 06:55:47.935511', NULL);
INSERT INTO public.heddle_cluster_messages VALUES (264647782256611328, 8, 'Workflow/heddle/run/49be417ad74080a0.db4ee150-9822-4b5d-8948-537a6d989cb3/deferred/wake-9c5cb166-f814-4849-9899-479fb814eca2', '49be417ad74080a0:58', 'Workflow/heddle/run', '49be417ad74080a0.db4ee150-9822-4b5d-8948-537a6d989cb3', 0, 'deferred', '{"name":"wake-9c5cb166-f814-4849-9899-479fb814eca2","exit":{"_tag":"Success"}}', '{}', 'noop', 'noop', false, true, 264647782256611328, NULL, 264647782415994880, '2027-01-01 06:55:48.218496', NULL);
INSERT INTO public.heddle_cluster_messages VALUES (264647782508269568, 9, 'Workflow/heddle/run/49be417ad74080a0.db4ee150-9822-4b5d-8948-537a6d989cb3/activity/tool-1-1.1/1', '49be417ad74080a0:58', 'Workflow/heddle/run', '49be417ad74080a0.db4ee150-9822-4b5d-8948-537a6d989cb3', 0, 'activity', '{"name":"tool-1-1.1","attempt":1}', '{}', 'noop', 'noop', false, true, 264647782508269568, NULL, 264647782566989824, '2027-01-01 06:55:48.27311', NULL);
INSERT INTO public.heddle_cluster_messages VALUES (264647782596349952, 11, 'Workflow/heddle/run/49be417ad74080a0.db4ee150-9822-4b5d-8948-537a6d989cb3/activity/model-2.1/1', '49be417ad74080a0:58', 'Workflow/heddle/run', '49be417ad74080a0.db4ee150-9822-4b5d-8948-537a6d989cb3', 0, 'activity', '{"name":"model-2.1","attempt":1}', '{}', 'noop', 'noop', false, true, 264647782596349952, NULL, 264647783066112000, '2027-01-01 06:55:48.291375', NULL);
INSERT INTO public.heddle_cluster_messages VALUES (264647783577817088, 13, 'Workflow/heddle/run/49be417ad74080a0.db4ee150-9822-4b5d-8948-537a6d989cb3/activity/output-2-0.1/1', '49be417ad74080a0:58', 'Workflow/heddle/run', '49be417ad74080a0.db4ee150-9822-4b5d-8948-537a6d989cb3', 0, 'activity', '{"name":"output-2-0.1","attempt":1}', '{}', 'noop', 'noop', false, true, 264647783577817088, NULL, 264647784076939264, '2027-01-01 06:55:48.603834', NULL);
INSERT INTO public.heddle_cluster_messages VALUES (264647779615944704, 1, 'Workflow/heddle/run/49be417ad74080a0.db4ee150-9822-4b5d-8948-537a6d989cb3/run/', '49be417ad74080a0:58', 'Workflow/heddle/run', '49be417ad74080a0.db4ee150-9822-4b5d-8948-537a6d989cb3', 0, 'run', '{"execution":"49be417ad74080a0.db4ee150-9822-4b5d-8948-537a6d989cb3"}', '{}', 'noop', 'noop', false, true, 264647779615944704, NULL, 264647784521535488, '2027-01-01 06:55:48.24858', NULL);
INSERT INTO public.heddle_cluster_messages VALUES (264647784404094976, 14, 'Workflow/heddle/run/49be417ad74080a0.0bddb10d-d80a-4cc5-929a-3a6208c5ef8c/activity/model-1.1/1', '49be417ad74080a0:27', 'Workflow/heddle/run', '49be417ad74080a0.0bddb10d-d80a-4cc5-929a-3a6208c5ef8c', 0, 'activity', '{"name":"model-1.1","attempt":1}', '{}', 'noop', 'noop', false, true, 264647784404094976, NULL, 264647784760610816, '2027-01-01 06:55:48.747461', NULL);
INSERT INTO public.heddle_cluster_messages VALUES (264647785280704512, 15, 'Workflow/heddle/run/49be417ad74080a0.0bddb10d-d80a-4cc5-929a-3a6208c5ef8c/activity/approval-1.1/1', '49be417ad74080a0:27', 'Workflow/heddle/run', '49be417ad74080a0.0bddb10d-d80a-4cc5-929a-3a6208c5ef8c', 0, 'activity', '{"name":"approval-1.1","attempt":1}', '{}', 'noop', 'noop', false, true, 264647785280704512, NULL, 264647785389756416, '2027-01-01 06:55:48.934703', NULL);
INSERT INTO public.heddle_cluster_messages VALUES (264647785498808320, 16, 'Workflow/heddle/run/49be417ad74080a0.0bddb10d-d80a-4cc5-929a-3a6208c5ef8c/activity/tool-1-0.1/1', '49be417ad74080a0:27', 'Workflow/heddle/run', '49be417ad74080a0.0bddb10d-d80a-4cc5-929a-3a6208c5ef8c', 0, 'activity', '{"name":"tool-1-0.1","attempt":1}', '{}', 'noop', 'noop', false, true, 264647785498808320, NULL, 264647785704329216, '2027-01-01 06:55:48.997668', NULL);
INSERT INTO public.heddle_cluster_messages VALUES (264647786346057728, 19, 'Workflow/heddle/run/49be417ad74080a0.0bddb10d-d80a-4cc5-929a-3a6208c5ef8c/deferred/wake-bc08dc94-cb39-42ce-8fcf-27672597ad8b', '49be417ad74080a0:27', 'Workflow/heddle/run', '49be417ad74080a0.0bddb10d-d80a-4cc5-929a-3a6208c5ef8c', 0, 'deferred', '{"name":"wake-bc08dc94-cb39-42ce-8fcf-27672597ad8b","exit":{"_tag":"Success"}}', '{}', 'noop', 'noop', false, true, 264647786346057728, NULL, 264647786513829888, '2027-01-01 06:55:49.189588', NULL);
INSERT INTO public.heddle_cluster_messages VALUES (264647786824208384, 20, 'Workflow/heddle/run/49be417ad74080a0.0bddb10d-d80a-4cc5-929a-3a6208c5ef8c/activity/tool-1-1.1/1', '49be417ad74080a0:27', 'Workflow/heddle/run', '49be417ad74080a0.0bddb10d-d80a-4cc5-929a-3a6208c5ef8c', 0, 'activity', '{"name":"tool-1-1.1","attempt":1}', '{}', 'noop', 'noop', false, true, 264647786824208384, NULL, 264647786996174848, '2027-01-01 06:55:49.302788', NULL);
INSERT INTO public.heddle_cluster_messages VALUES (264647782579572736, 10, 'Workflow/heddle/run/49be417ad74080a0.0bddb10d-d80a-4cc5-929a-3a6208c5ef8c/run/', '49be417ad74080a0:27', 'Workflow/heddle/run', '49be417ad74080a0.0bddb10d-d80a-4cc5-929a-3a6208c5ef8c', 0, 'run', '{"execution":"49be417ad74080a0.0bddb10d-d80a-4cc5-929a-3a6208c5ef8c"}', '{}', 'noop', 'noop', false, true, 264647782579572736, NULL, 264647787470131200, '2027-01-01 06:55:49.24706', NULL);
INSERT INTO public.heddle_cluster_messages VALUES (264647788656959488, 21, 'Workflow/heddle/run/49be417ad74080a0.45b15ced-2a60-4c4f-bd35-de8e5c2d64bf/run/', '49be417ad74080a0:20', 'Workflow/heddle/run', '49be417ad74080a0.45b15ced-2a60-4c4f-bd35-de8e5c2d64bf', 0, 'run', '{"execution":"49be417ad74080a0.45b15ced-2a60-4c4f-bd35-de8e5c2d64bf"}', '{}', 'noop', 'noop', false, false, 264647788656959488, NULL, NULL, NULL, NULL);
INSERT INTO public.heddle_cluster_migrations VALUES (1, '2027-01-01 06:55:47.426487+00', 'create_tables');
INSERT INTO public.heddle_cluster_migrations VALUES (2, '2027-01-01 06:55:47.426487+00', 'entity_type_size');
INSERT INTO public.heddle_cluster_replies VALUES (264647780683747328, 1, 0, 264647780247539712, '{"_tag":"Success","value":{"_tag":"Complete","exit":{"_tag":"Success","value":"{\"version\":1,\"content\":{\"ended\":{\"value\":{\"parts\":[{\"type\":\"toolCall\",\"id\":\"look_1\",\"name\":\"look\",\"arguments\":{}},{\"type\":\"toolCall\",\"id\":\"cy\",\"name\":\"pay\",\"arguments\":{\"to\":\"cy\"}}],\"finishReason\":\"toolCalls\",\"modelName\":\"test\",\"providerName\":\"test\",\"usage\":{\"requests\":1,\"inputTokens\":10,\"cacheReadTokens\":0,\"cacheWriteTokens\":0,\"cacheWrite1hTokens\":0,\"outputTokens\":5,\"reasoningTokens\":0,\"totalTokens\":15},\"cost\":{\"total\":\"0.1\",\"input\":\"0.04\",\"cacheWrite\":\"0\",\"cacheRead\":\"0\",\"output\":\"0.06\",\"saved\":\"0\"},\"diagnostics\":[]}},\"spent\":[{\"id\":\"87a2e9f9-90c5-49f0-bdef-d64799961f97\",\"at\":\"2027-01-01T06:55:47.806Z\",\"providerName\":\"test\",\"modelName\":\"function\",\"runId\":\"15fd1abb-d91c-427d-96e7-228c420d70b4\",\"conversationId\":\"15fd1abb-d91c-427d-96e7-228c420d70b4\",\"agentName\":\"desk\",\"accounts\":[],\"outcome\":\"success\",\"usage\":{\"requests\":1,\"inputTokens\":10,\"cacheReadTokens\":0,\"cacheWriteTokens\":0,\"cacheWrite1hTokens\":0,\"outputTokens\":5,\"reasoningTokens\":0,\"totalTokens\":15},\"cost\":{\"total\":\"0.1\",\"input\":\"0.04\",\"cacheWrite\":\"0\",\"cacheRead\":\"0\",\"output\":\"0.06\",\"saved\":\"0\"},\"partial\":false}]}}"}}}', NULL, false);
INSERT INTO public.heddle_cluster_replies VALUES (264647780918628352, 2, 0, 264647780822159360, '{"_tag":"Success","value":{"_tag":"Complete","exit":{"_tag":"Success","value":"{\"version\":1,\"content\":{\"ended\":{\"value\":[{\"at\":0,\"waits\":false},{\"at\":1,\"waits\":true}]},\"spent\":[]}}"}}}', NULL, false);
INSERT INTO public.heddle_cluster_replies VALUES (264647781329670144, 3, 0, 264647781090594816, '{"_tag":"Success","value":{"_tag":"Complete","exit":{"_tag":"Success","value":"{\"version\":1,\"content\":{\"ended\":{\"value\":{\"type\":\"toolResult\",\"toolCallId\":\"look_1\",\"name\":\"look\",\"content\":null}},\"spent\":[]}}"}}}', NULL, false);
INSERT INTO public.heddle_cluster_replies VALUES (264647782415994880, 5, 0, 264647782256611328, '{"_tag":"Success","value":{"_tag":"Success"}}', NULL, false);
INSERT INTO public.heddle_cluster_replies VALUES (264647782566989824, 6, 0, 264647782508269568, '{"_tag":"Success","value":{"_tag":"Complete","exit":{"_tag":"Success","value":"{\"version\":1,\"content\":{\"ended\":{\"value\":{\"type\":\"toolResult\",\"toolCallId\":\"cy\",\"name\":\"pay\",\"content\":{\"paid\":\"cy\"}}},\"spent\":[]}}"}}}', NULL, false);
INSERT INTO public.heddle_cluster_replies VALUES (264647783066112000, 7, 0, 264647782596349952, '{"_tag":"Success","value":{"_tag":"Complete","exit":{"_tag":"Success","value":"{\"version\":1,\"content\":{\"ended\":{\"value\":{\"parts\":[{\"type\":\"text\",\"text\":\"[null,{\\\"paid\\\":\\\"cy\\\"}]\"}],\"finishReason\":\"stop\",\"modelName\":\"test\",\"providerName\":\"test\",\"usage\":{\"requests\":1,\"inputTokens\":10,\"cacheReadTokens\":0,\"cacheWriteTokens\":0,\"cacheWrite1hTokens\":0,\"outputTokens\":5,\"reasoningTokens\":0,\"totalTokens\":15},\"cost\":{\"total\":\"0.1\",\"input\":\"0.04\",\"cacheWrite\":\"0\",\"cacheRead\":\"0\",\"output\":\"0.06\",\"saved\":\"0\"},\"diagnostics\":[]}},\"spent\":[{\"id\":\"83df9eb0-30ac-4e59-800d-efd26281eb49\",\"at\":\"2027-01-01T06:55:48.367Z\",\"providerName\":\"test\",\"modelName\":\"function\",\"runId\":\"15fd1abb-d91c-427d-96e7-228c420d70b4\",\"conversationId\":\"15fd1abb-d91c-427d-96e7-228c420d70b4\",\"agentName\":\"desk\",\"accounts\":[],\"outcome\":\"success\",\"usage\":{\"requests\":1,\"inputTokens\":10,\"cacheReadTokens\":0,\"cacheWriteTokens\":0,\"cacheWrite1hTokens\":0,\"outputTokens\":5,\"reasoningTokens\":0,\"totalTokens\":15},\"cost\":{\"total\":\"0.1\",\"input\":\"0.04\",\"cacheWrite\":\"0\",\"cacheRead\":\"0\",\"output\":\"0.06\",\"saved\":\"0\"},\"partial\":false}]}}"}}}', NULL, false);
INSERT INTO public.heddle_cluster_replies VALUES (264647784076939264, 8, 0, 264647783577817088, '{"_tag":"Success","value":{"_tag":"Complete","exit":{"_tag":"Success","value":"{\"version\":1,\"content\":{\"ended\":{\"value\":{}},\"spent\":[]}}"}}}', NULL, false);
INSERT INTO public.heddle_cluster_replies VALUES (264647784521535488, 9, 0, 264647779615944704, '{"_tag":"Success","value":{"_tag":"Complete","exit":{"_tag":"Success"}}}', NULL, false);
INSERT INTO public.heddle_cluster_replies VALUES (264647784760610816, 10, 0, 264647784404094976, '{"_tag":"Success","value":{"_tag":"Complete","exit":{"_tag":"Success","value":"{\"version\":1,\"content\":{\"ended\":{\"value\":{\"parts\":[{\"type\":\"toolCall\",\"id\":\"look_1\",\"name\":\"look\",\"arguments\":{}},{\"type\":\"toolCall\",\"id\":\"ann\",\"name\":\"pay\",\"arguments\":{\"to\":\"ann\"}},{\"type\":\"toolCall\",\"id\":\"bob\",\"name\":\"pay\",\"arguments\":{\"to\":\"bob\"}}],\"finishReason\":\"toolCalls\",\"modelName\":\"test\",\"providerName\":\"test\",\"usage\":{\"requests\":1,\"inputTokens\":10,\"cacheReadTokens\":0,\"cacheWriteTokens\":0,\"cacheWrite1hTokens\":0,\"outputTokens\":5,\"reasoningTokens\":0,\"totalTokens\":15},\"cost\":{\"total\":\"0.1\",\"input\":\"0.04\",\"cacheWrite\":\"0\",\"cacheRead\":\"0\",\"output\":\"0.06\",\"saved\":\"0\"},\"diagnostics\":[]}},\"spent\":[{\"id\":\"9ac9e9e1-88b8-459c-a619-b1d6daeaeec1\",\"at\":\"2027-01-01T06:55:48.799Z\",\"providerName\":\"test\",\"modelName\":\"function\",\"runId\":\"dddef495-5376-48f6-8e69-9d1455d03caa\",\"conversationId\":\"dddef495-5376-48f6-8e69-9d1455d03caa\",\"agentName\":\"desk\",\"accounts\":[],\"outcome\":\"success\",\"usage\":{\"requests\":1,\"inputTokens\":10,\"cacheReadTokens\":0,\"cacheWriteTokens\":0,\"cacheWrite1hTokens\":0,\"outputTokens\":5,\"reasoningTokens\":0,\"totalTokens\":15},\"cost\":{\"total\":\"0.1\",\"input\":\"0.04\",\"cacheWrite\":\"0\",\"cacheRead\":\"0\",\"output\":\"0.06\",\"saved\":\"0\"},\"partial\":false}]}}"}}}', NULL, false);
INSERT INTO public.heddle_cluster_replies VALUES (264647785389756416, 11, 0, 264647785280704512, '{"_tag":"Success","value":{"_tag":"Complete","exit":{"_tag":"Success","value":"{\"version\":1,\"content\":{\"ended\":{\"value\":[{\"at\":0,\"waits\":false},{\"at\":1,\"waits\":true},{\"at\":2,\"waits\":true}]},\"spent\":[]}}"}}}', NULL, false);
INSERT INTO public.heddle_cluster_replies VALUES (264647785704329216, 12, 0, 264647785498808320, '{"_tag":"Success","value":{"_tag":"Complete","exit":{"_tag":"Success","value":"{\"version\":1,\"content\":{\"ended\":{\"value\":{\"type\":\"toolResult\",\"toolCallId\":\"look_1\",\"name\":\"look\",\"content\":null}},\"spent\":[]}}"}}}', NULL, false);
INSERT INTO public.heddle_cluster_replies VALUES (264647786513829888, 14, 0, 264647786346057728, '{"_tag":"Success","value":{"_tag":"Success"}}', NULL, false);
INSERT INTO public.heddle_cluster_replies VALUES (264647786996174848, 15, 0, 264647786824208384, '{"_tag":"Success","value":{"_tag":"Complete","exit":{"_tag":"Success","value":"{\"version\":1,\"content\":{\"ended\":{\"value\":{\"type\":\"toolResult\",\"toolCallId\":\"ann\",\"name\":\"pay\",\"content\":{\"paid\":\"ann\"}}},\"spent\":[]}}"}}}', NULL, false);
INSERT INTO public.heddle_cluster_replies VALUES (264647787470131200, 16, 0, 264647782579572736, '{"_tag":"Success","value":{"_tag":"Suspended"}}', NULL, false);
INSERT INTO public.heddle_runs VALUES ('f72a8bcfd1e9bee7f8ecdb43c8ff7495edc67885cf3ab715a57635e3755dc797', '15fd1abb-d91c-427d-96e7-228c420d70b4', 'desk', '49be417ad74080a0.db4ee150-9822-4b5d-8948-537a6d989cb3', '5a87003c333632b0c50e62ddea7bc1463e1d928cf1844aff40e682418fa5bd6f', '{"version":1,"content":{"prompt":"cy","options":{}}}', '{"version":1,"content":{"state":{"runId":"15fd1abb-d91c-427d-96e7-228c420d70b4","conversationId":"15fd1abb-d91c-427d-96e7-228c420d70b4","runStep":2,"messages":[{"role":"user","parts":[{"type":"text","text":"cy"}]},{"role":"assistant","parts":[{"type":"toolCall","id":"look_1","name":"look","arguments":{}},{"type":"toolCall","id":"cy","name":"pay","arguments":{"to":"cy"}}],"providerName":"test","modelName":"test"},{"role":"tool","parts":[{"type":"toolResult","toolCallId":"look_1","name":"look","content":null},{"type":"toolResult","toolCallId":"cy","name":"pay","content":{"paid":"cy"}}]},{"role":"assistant","parts":[{"type":"text","text":"[null,{\"paid\":\"cy\"}]"}],"providerName":"test","modelName":"test"}],"usage":{"requests":2,"inputTokens":20,"cacheReadTokens":0,"cacheWriteTokens":0,"cacheWrite1hTokens":0,"outputTokens":10,"reasoningTokens":0,"totalTokens":30},"cost":{"total":"0.2","input":"0.08","cacheWrite":"0","cacheRead":"0","output":"0.12","saved":"0"},"unpricedRequests":0,"outputRetries":0,"diagnostics":[],"reply":{"finishReason":"stop"},"returns":[],"accepted":{}}}}', true, false, '2027-01-01 06:55:47.570498+00', '2027-01-01 06:55:48.745501+00');
INSERT INTO public.heddle_runs VALUES ('57bead62dcf2f1d4c6afbbf4684a5dfb369dc1502990466fc3a74f235c447564', 'dddef495-5376-48f6-8e69-9d1455d03caa', 'desk', '49be417ad74080a0.0bddb10d-d80a-4cc5-929a-3a6208c5ef8c', 'ecfaf066c7708e6c01f27ecc0e79e7e4f3dcdc20b827cef39d02827246b186ae', '{"version":1,"content":{"prompt":"ann bob","options":{}}}', NULL, true, false, '2027-01-01 06:55:48.283829+00', NULL);
INSERT INTO public.heddle_runs VALUES ('923c9567a66e5fc88e660ff3d4e92017a95b72c6dfaa8ee3a2d25240a8adba84', 'cb3e42a2-1edd-4281-9e8f-43613cf2f7d0', 'desk', '49be417ad74080a0.45b15ced-2a60-4c4f-bd35-de8e5c2d64bf', 'c0013de3c2c6c072af350bab8a2d29c4796fec2d3120daf3785702128908d844', '{"version":1,"content":{"prompt":"dee","options":{}}}', NULL, false, false, '2027-01-01 06:55:49.721829+00', NULL);
SELECT pg_catalog.setval('public.heddle_cluster_messages_rowid_seq', 21, true);
SELECT pg_catalog.setval('public.heddle_cluster_replies_rowid_seq', 16, true);
SELECT pg_catalog.setval('public.heddle_cluster_runners_machine_id_seq', 1, true);
ALTER TABLE ONLY public.heddle_approvals
    ADD CONSTRAINT heddle_approvals_pkey PRIMARY KEY (execution);
ALTER TABLE ONLY public.heddle_cluster_locks
    ADD CONSTRAINT heddle_cluster_locks_pkey PRIMARY KEY (shard_id);
ALTER TABLE ONLY public.heddle_cluster_messages
    ADD CONSTRAINT heddle_cluster_messages_message_id_key UNIQUE (message_id);
ALTER TABLE ONLY public.heddle_cluster_messages
    ADD CONSTRAINT heddle_cluster_messages_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.heddle_cluster_migrations
    ADD CONSTRAINT heddle_cluster_migrations_pkey PRIMARY KEY (migration_id);
ALTER TABLE ONLY public.heddle_cluster_replies
    ADD CONSTRAINT heddle_cluster_replies_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.heddle_cluster_replies
    ADD CONSTRAINT heddle_cluster_replies_request_id_kind_key UNIQUE (request_id, kind);
ALTER TABLE ONLY public.heddle_cluster_replies
    ADD CONSTRAINT heddle_cluster_replies_request_id_sequence_key UNIQUE (request_id, sequence);
ALTER TABLE ONLY public.heddle_cluster_runners
    ADD CONSTRAINT heddle_cluster_runners_address_key UNIQUE (address);
ALTER TABLE ONLY public.heddle_cluster_runners
    ADD CONSTRAINT heddle_cluster_runners_pkey PRIMARY KEY (machine_id);
ALTER TABLE ONLY public.heddle_runs
    ADD CONSTRAINT heddle_runs_execution_key UNIQUE (execution);
ALTER TABLE ONLY public.heddle_runs
    ADD CONSTRAINT heddle_runs_pkey PRIMARY KEY (id);
CREATE INDEX heddle_cluster_messages_request_id_idx ON public.heddle_cluster_messages USING btree (request_id);
CREATE INDEX heddle_cluster_messages_shard_idx ON public.heddle_cluster_messages USING btree (shard_id, processed, last_read, deliver_at);
CREATE INDEX heddle_cluster_replies_request_lookup_idx ON public.heddle_cluster_replies USING btree (request_id, kind, acked);
CREATE INDEX heddle_steps_by_run ON public.heddle_cluster_messages USING btree (entity_id);
ALTER TABLE ONLY public.heddle_approvals
    ADD CONSTRAINT heddle_approvals_execution_fkey FOREIGN KEY (execution) REFERENCES public.heddle_runs(execution) ON DELETE CASCADE;
