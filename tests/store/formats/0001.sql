-- A store as format 0001 left it: three tasks, two grants, a chain of two runs and its notice.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE attempts (
	run_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	lease TEXT NOT NULL, 
	worker TEXT NOT NULL, 
	status TEXT NOT NULL, 
	reason TEXT, 
	exit_code INTEGER, 
	pool TEXT, 
	started_at BIGINT NOT NULL, 
	ended_at BIGINT, 
	PRIMARY KEY (run_id, number), 
	CONSTRAINT attempts_status CHECK (status = 'queued' OR status = 'waiting' OR status = 'running' OR status = 'retrying' OR status = 'succeeded' OR status = 'failed' OR status = 'denied' OR status = 'cancelled' OR status = 'ambiguous' OR status = 'skipped' OR status = 'missed'), 
	CONSTRAINT attempts_run FOREIGN KEY(run_id) REFERENCES runs (id)
);
INSERT INTO "attempts" VALUES('a3234d3b01bd2cd78ce4',1,'d8326d05b1e3ee54e2f0','7a563133c5aa6a5b1dee','succeeded',NULL,0,NULL,1798779099072320,1798779099193100);
INSERT INTO "attempts" VALUES('b4901ed6ba69aeb5a8ff',1,'05ece178c7cd624f9b97','7a563133c5aa6a5b1dee','failed','exit-code',3,NULL,1798779099193100,1798779099202733);
CREATE TABLE changes (
	seq INTEGER NOT NULL, 
	owner TEXT NOT NULL, 
	task_id TEXT, 
	revision INTEGER, 
	actor TEXT NOT NULL, 
	action TEXT NOT NULL, 
	detail JSON NOT NULL, 
	at BIGINT NOT NULL, 
	PRIMARY KEY (seq), 
	CONSTRAINT changes_owner FOREIGN KEY(owner) REFERENCES owners (name), 
	CONSTRAINT changes_task FOREIGN KEY(task_id) REFERENCES tasks (id)
);
INSERT INTO "changes" VALUES(1,'owner','fbd4b3f2be728b2045d3',1,'owner','created','{}',1798779096891768);
INSERT INTO "changes" VALUES(2,'owner','c6bd70cce45d0c35e506',1,'owner','created','{}',1798779097408634);
INSERT INTO "changes" VALUES(3,'owner','4c2174bd023415ea010a',1,'owner','created','{}',1798779097926290);
INSERT INTO "changes" VALUES(4,'owner','fbd4b3f2be728b2045d3',1,'owner','approved','{"grant": "b4b5c32d69af0b964fa9", "permissions": {"secrets": [], "unconfined": true}}',1798779098499008);
INSERT INTO "changes" VALUES(5,'owner','fbd4b3f2be728b2045d3',1,'owner','enabled','{}',1798779098499008);
INSERT INTO "changes" VALUES(6,'owner','c6bd70cce45d0c35e506',1,'owner','approved','{"grant": "90156d5353156eafc76c", "permissions": {"secrets": [], "unconfined": true}}',1798779098499008);
INSERT INTO "changes" VALUES(7,'owner','c6bd70cce45d0c35e506',1,'owner','enabled','{}',1798779098499008);
INSERT INTO "changes" VALUES(8,'owner','fbd4b3f2be728b2045d3',1,'owner','ran','{"run": "a3234d3b01bd2cd78ce4"}',1798779099066758);
INSERT INTO "changes" VALUES(9,'owner','fbd4b3f2be728b2045d3',1,'owner','paused','{}',1798779099830089);
CREATE TABLE deliveries (
	seq INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	run_id TEXT, 
	channel TEXT NOT NULL, 
	event TEXT NOT NULL, 
	title TEXT NOT NULL, 
	body TEXT NOT NULL, 
	data JSON NOT NULL, 
	status TEXT NOT NULL, 
	next_try_at BIGINT, 
	tries INTEGER NOT NULL, 
	parts_sent INTEGER NOT NULL, 
	worker TEXT, 
	error TEXT, 
	created_at BIGINT NOT NULL, 
	expires_at BIGINT NOT NULL, 
	delivered_at BIGINT, 
	PRIMARY KEY (seq), 
	CONSTRAINT deliveries_status CHECK (status = 'pending' OR status = 'delivered' OR status = 'dead'), 
	CONSTRAINT deliveries_task FOREIGN KEY(task_id) REFERENCES tasks (id), 
	CONSTRAINT deliveries_id UNIQUE (id)
);
CREATE TABLE grants (
	seq INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	revision INTEGER NOT NULL, 
	authority TEXT NOT NULL, 
	grantor TEXT NOT NULL, 
	granted_at BIGINT NOT NULL, 
	expires_at BIGINT, 
	revoked_at BIGINT, 
	PRIMARY KEY (seq), 
	CONSTRAINT grants_revision FOREIGN KEY(task_id, revision) REFERENCES revisions (task_id, number), 
	CONSTRAINT grants_id UNIQUE (id)
);
INSERT INTO "grants" VALUES(1,'b4b5c32d69af0b964fa9','fbd4b3f2be728b2045d3',1,'{"permissions": {"secrets": [], "unconfined": true}, "path": "/usr/bin:/bin", "toolchains": [], "user_home": "/home/owner", "umask": 18, "server_tools": []}','owner',1798779098499008,NULL,NULL);
INSERT INTO "grants" VALUES(2,'90156d5353156eafc76c','c6bd70cce45d0c35e506',1,'{"permissions": {"secrets": [], "unconfined": true}, "path": "/usr/bin:/bin", "toolchains": [], "user_home": "/home/owner", "umask": 18, "server_tools": []}','owner',1798779098499008,NULL,NULL);
CREATE TABLE halts (
	seq INTEGER NOT NULL, 
	actor TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	reason TEXT, 
	PRIMARY KEY (seq)
);
CREATE TABLE notices (
	seq INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	run_id TEXT, 
	kind TEXT NOT NULL, 
	message TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	dismissed_at BIGINT, 
	dismissed_by TEXT, 
	PRIMARY KEY (seq), 
	CONSTRAINT notices_task FOREIGN KEY(task_id) REFERENCES tasks (id), 
	CONSTRAINT notices_id UNIQUE (id)
);
INSERT INTO "notices" VALUES(1,'353c91d28f8cbd898398','c6bd70cce45d0c35e506','b4901ed6ba69aeb5a8ff','failure','repair failed (exit-code). The command exited with status 3. Read the transcript: remit logs b4901ed6',1798779099202733,NULL,NULL);
CREATE TABLE owners (
	seq INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	PRIMARY KEY (seq), 
	CONSTRAINT owners_name UNIQUE (name)
);
INSERT INTO "owners" VALUES(1,'owner');
CREATE TABLE revisions (
	task_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	definition TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	author TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	PRIMARY KEY (task_id, number), 
	CONSTRAINT revisions_task FOREIGN KEY(task_id) REFERENCES tasks (id)
);
INSERT INTO "revisions" VALUES('fbd4b3f2be728b2045d3',1,'{"limits":{"memory":"none","processes":"none","temp":"none"},"overlap":"skip","pause_after":3,"permissions":{"secrets":[],"unconfined":true},"schedule":"daily at 9:00","shell":"echo hello","timeout":"30m","timezone":"UTC","workspace":"/usr"}','31bb00dd71f2227dc6639c25276f3b2b04140547fe9fa38431f47cc28649dabc','owner',1798779096891768);
INSERT INTO "revisions" VALUES('c6bd70cce45d0c35e506',1,'{"after":{"on":"success","task":"check"},"limits":{"memory":"none","processes":"none","temp":"none"},"overlap":"skip","pause_after":3,"permissions":{"secrets":[],"unconfined":true},"shell":"exit 3","timeout":"30m","timezone":"UTC","workspace":"/usr"}','a7a717307678a78fd0fe406ed385d7ceabff9dbcbf35b564b409b1024a7c2513','owner',1798779097408634);
INSERT INTO "revisions" VALUES('4c2174bd023415ea010a',1,'{"limits":{"memory":"8GiB","processes":4096,"temp":"16GiB"},"overlap":"skip","pause_after":3,"permissions":{"network":[],"read":[],"secrets":[],"unconfined":false,"write":[]},"shell":"true","timeout":"30m","timezone":"UTC","workspace":"/usr"}','aa64c844123782eaafe2761ae4b376896352f356e76b8cd28d4dd785370237d7','owner',1798779097926290);
CREATE TABLE runs (
	seq INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	revision INTEGER NOT NULL, 
	grant_id TEXT, 
	"trigger" TEXT NOT NULL, 
	origin TEXT NOT NULL, 
	slot BIGINT, 
	"key" TEXT, 
	parent TEXT, 
	due_at BIGINT NOT NULL, 
	start_at BIGINT, 
	start_by BIGINT, 
	timed_at BIGINT, 
	attempts INTEGER NOT NULL, 
	story JSON, 
	missed_count BIGINT NOT NULL, 
	reserved_for TEXT, 
	status TEXT NOT NULL, 
	reason TEXT, 
	message TEXT, 
	outcome JSON, 
	cancel_reason TEXT, 
	cancelled_by TEXT, 
	cancelled_at BIGINT, 
	created_at BIGINT NOT NULL, 
	started_at BIGINT, 
	finished_at BIGINT, 
	PRIMARY KEY (seq), 
	CONSTRAINT runs_granted CHECK (started_at IS NULL OR grant_id IS NOT NULL), 
	CONSTRAINT runs_reason CHECK ((finished_at IS NULL OR status = 'succeeded') = (reason IS NULL)), 
	CONSTRAINT runs_status CHECK (status = 'queued' OR status = 'waiting' OR status = 'running' OR status = 'retrying' OR status = 'succeeded' OR status = 'failed' OR status = 'denied' OR status = 'cancelled' OR status = 'ambiguous' OR status = 'skipped' OR status = 'missed'), 
	CONSTRAINT runs_grant FOREIGN KEY(grant_id) REFERENCES grants (id), 
	CONSTRAINT runs_revision FOREIGN KEY(task_id, revision) REFERENCES revisions (task_id, number), 
	CONSTRAINT runs_id UNIQUE (id), 
	CONSTRAINT runs_slot UNIQUE (task_id, slot)
);
INSERT INTO "runs" VALUES(1,'a3234d3b01bd2cd78ce4','fbd4b3f2be728b2045d3',1,'b4b5c32d69af0b964fa9','manual','owner',NULL,NULL,NULL,1798779099066758,NULL,NULL,NULL,1,NULL,0,'7a563133c5aa6a5b1dee','succeeded',NULL,NULL,'{"reason": null, "detail": null, "summary": "hello", "exit_code": 0, "nothing_to_report": false, "sandbox": "none", "usage": {"input_tokens": 0, "output_tokens": 0, "cost": 0.0}, "refusals": [], "unreadable": [], "changes": null, "artifacts": [], "warnings": [], "advice": null}',NULL,NULL,NULL,1798779099066758,1798779099072320,1798779099193100);
INSERT INTO "runs" VALUES(2,'b4901ed6ba69aeb5a8ff','c6bd70cce45d0c35e506',1,'90156d5353156eafc76c','chain','check',NULL,'after:a3234d3b01bd2cd78ce4','a3234d3b01bd2cd78ce4',1798779099193100,NULL,1798800699193100,NULL,1,NULL,0,'7a563133c5aa6a5b1dee','failed','exit-code','The command exited with status 3. Read the transcript: remit logs b4901ed6','{"reason": "exit-code", "detail": "The command exited with status 3.", "summary": null, "exit_code": 3, "nothing_to_report": false, "sandbox": "none", "usage": {"input_tokens": 0, "output_tokens": 0, "cost": 0.0}, "refusals": [], "unreadable": [], "changes": null, "artifacts": [], "warnings": [], "advice": null}',NULL,NULL,NULL,1798779099193100,1798779099193100,1798779099202733);
CREATE TABLE secrets (
	owner TEXT NOT NULL, 
	name TEXT NOT NULL, 
	sealed TEXT NOT NULL, 
	set_by TEXT NOT NULL, 
	set_at BIGINT NOT NULL, 
	PRIMARY KEY (owner, name), 
	CONSTRAINT secrets_owner FOREIGN KEY(owner) REFERENCES owners (name)
);
CREATE TABLE starts (
	lease TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	cost DOUBLE NOT NULL, 
	PRIMARY KEY (lease), 
	CONSTRAINT starts_task FOREIGN KEY(task_id) REFERENCES tasks (id)
);
CREATE TABLE tasks (
	id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	name TEXT NOT NULL, 
	held_name TEXT, 
	source TEXT, 
	state TEXT NOT NULL, 
	state_reason TEXT, 
	revision INTEGER NOT NULL, 
	grant_id TEXT, 
	lapses_at BIGINT, 
	next_run_at BIGINT, 
	planned_at BIGINT, 
	resumes_to TEXT, 
	paused_for TEXT, 
	failures INTEGER NOT NULL, 
	incident JSON, 
	check_at BIGINT, 
	"after" TEXT, 
	pool TEXT, 
	queues BOOLEAN NOT NULL, 
	created_at BIGINT NOT NULL, 
	PRIMARY KEY (id), 
	CONSTRAINT tasks_granted CHECK (state IN ('draft', 'deleted') OR grant_id IS NOT NULL), 
	CONSTRAINT tasks_planned CHECK (state = 'enabled' OR next_run_at IS NULL), 
	CONSTRAINT tasks_state CHECK (state = 'draft' OR state = 'ready' OR state = 'enabled' OR state = 'paused' OR state = 'needs_attention' OR state = 'completed' OR state = 'deleted'), 
	CONSTRAINT tasks_owner FOREIGN KEY(owner) REFERENCES owners (name), 
	CONSTRAINT tasks_held_name UNIQUE (owner, held_name)
);
INSERT INTO "tasks" VALUES('fbd4b3f2be728b2045d3','owner','check','check',NULL,'paused','requested',1,'b4b5c32d69af0b964fa9',NULL,NULL,NULL,'enabled','requested',0,NULL,NULL,NULL,NULL,0,1798779096891768);
INSERT INTO "tasks" VALUES('c6bd70cce45d0c35e506','owner','repair','repair',NULL,'enabled',NULL,1,'90156d5353156eafc76c',NULL,NULL,NULL,NULL,NULL,0,'{"id": "b4901ed6ba69aeb5a8ff", "failures": 1, "alerted": 3, "is_in_the_work": true}',NULL,'check',NULL,0,1798779097408634);
INSERT INTO "tasks" VALUES('4c2174bd023415ea010a','owner','later','later',NULL,'draft',NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,1798865497926290,NULL,NULL,0,1798779097926290);
CREATE TABLE tolerated (
	grant_id TEXT NOT NULL, 
	refusal TEXT NOT NULL, 
	PRIMARY KEY (grant_id, refusal), 
	CONSTRAINT tolerated_grant FOREIGN KEY(grant_id) REFERENCES grants (id)
);
CREATE TABLE workers (
	id TEXT NOT NULL, 
	role TEXT NOT NULL, 
	beat DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE INDEX tasks_after ON tasks (owner, "after") WHERE after IS NOT NULL;
CREATE INDEX tasks_check_at ON tasks (check_at) WHERE check_at IS NOT NULL;
CREATE INDEX tasks_lapses_at ON tasks (lapses_at) WHERE lapses_at IS NOT NULL;
CREATE INDEX tasks_next_run_at ON tasks (next_run_at) WHERE next_run_at IS NOT NULL;
CREATE INDEX tasks_planned_at ON tasks (planned_at) WHERE planned_at IS NOT NULL;
CREATE INDEX changes_by_task ON changes (task_id, seq);
CREATE INDEX deliveries_due ON deliveries (next_try_at) WHERE next_try_at IS NOT NULL;
CREATE INDEX deliveries_in_line ON deliveries (status, task_id, channel, seq);
CREATE INDEX deliveries_run ON deliveries (run_id) WHERE run_id IS NOT NULL;
CREATE INDEX notices_by_task ON notices (task_id, seq);
CREATE INDEX notices_open ON notices (dismissed_at, seq);
CREATE INDEX notices_run ON notices (run_id) WHERE run_id IS NOT NULL;
CREATE INDEX starts_by_task ON starts (task_id, at);
CREATE INDEX starts_by_time ON starts (at);
CREATE INDEX grants_task ON grants (task_id, seq);
CREATE INDEX runs_by_status ON runs (status, seq);
CREATE UNIQUE INDEX runs_key ON runs (task_id, "key") WHERE key IS NOT NULL;
CREATE INDEX runs_parent ON runs (parent) WHERE parent IS NOT NULL;
CREATE INDEX runs_task ON runs (task_id, seq);
CREATE INDEX runs_task_status ON runs (task_id, status);
CREATE INDEX runs_timed ON runs (status, timed_at) WHERE timed_at IS NOT NULL;
COMMIT;
