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
INSERT INTO heddle_version VALUES (2);
INSERT INTO heddle_entries VALUES ('48362503a466606f87680ba3ac006970ccbcc18367437046990c680fdb71449a', 1803988800000, '/TfSp6Q805LxLTiaUko/zdvF6hIRbu9AKGLSWk3PgvkgS85yE2yCQHJ8fau26G/qLeIOUystWXYnxuPPlWIIdQd0tewDigdcCrBpBQaeCgfyHxok5+mNmXohxydfQv0l1IQRh1SGegDI5dFan29dectcAATh0g9CmSvuSCoPQTvCjwvSbQZLmheVubbYIq3/d1DSXciV8ufl2zVgFD1ANJSyNisS6rX+ptxgzGbbzDJTAoOv+cCWGKEeaeg/3IH5VZvS8V8hms9UKt38OJiJ+vOWA2j4vEX09HxSOmZxWcjE02KSWtT9QUC9E9bDof/ykZBYxgFrcp3KSNP3M/iUPVzSyvQjZknrErZ3IGHDdHEE4w8AaGKRMvnorS/D3n2PMlInbDQeifLxB4Bj+aa+E/rilM+i9nBB6KlzhMRJGY1agUfVH0F4JXJmcY+sojoZAczdY1ayBbfsoaTnZK2CVFMkxhg=');
INSERT INTO heddle_entries VALUES ('bb60d3abcc2a5a5281214afe1315e6aa20e341bd3e516f00c02282922e117d6f', 1803988800000, 'AYAak3aQI5zBOi2ZMsJG32ee7+VyU9YtLiRMzX3oBKLuOzffT6bzSrju6+50/9NXFiOT3YSczUB58uBH8KaKQrTPaGbA93CpQelOk/x4c565JHFCumCejVF+6z3QeCX/3iRRRtEl0SNntrGbFxJbVTRIa68M5g6oUp+Hh6fcmr9RQHa0sqCLzq7iwS6Qa5Xdj5Z8dbWFlxoiCmThY+Xucv+RHjWSIER62LNBPTeWmUtgORCXPlZJNVL90JIolxcokfE=');
INSERT INTO heddle_entries VALUES ('85d0c9f441c12b5f9e515fe139e0009b653a5638697fa0bc5bbb9b25822962ae', 1803988800000, 'responses/700f4fdd5e9a 15');
INSERT INTO heddle_entries VALUES ('3e3d9c398ba64a032f508e14b7ebd1db1f3a33d8606441defd68a967aed87c60', 1803988800000, 'responses/700f4fdd5e9a 15');
