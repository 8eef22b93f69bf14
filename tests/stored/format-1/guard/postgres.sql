CREATE TABLE resume_conform_guard (
    key text NOT NULL COLLATE pg_catalog."C",
    record text NOT NULL
);
INSERT INTO resume_conform_guard VALUES ('format', '1');
INSERT INTO resume_conform_guard VALUES ('operation:103a5d96418c2aced5be3e5e9bb8324e', '{"id": "103a5d96418c2aced5be3e5e9bb8324e", "name": "refund", "module": null, "identity": {"order": "paid", "amount": 4200}, "arguments": {"order": "paid", "amount": 4200}, "state": "done", "first_sent": 1798277998.231859, "generation": 1, "result": {"id": "re_1"}, "unstorable": null, "finished": 1798277998.2324016, "held": false, "log": [{"at": 1798277998.231859, "what": "called", "by": "host:13912", "detail": ""}, {"at": 1798277998.2324016, "what": "returned", "by": "host:13912", "detail": ""}]}');
INSERT INTO resume_conform_guard VALUES ('operation:20fa2d0f637bdae89cdf58b93432e749', '{"id": "20fa2d0f637bdae89cdf58b93432e749", "name": "refund", "module": null, "identity": {"order": "cut-off", "amount": 1}, "arguments": {"order": "cut-off", "amount": 1}, "state": "unknown", "first_sent": 1798277998.2570052, "generation": 1, "result": null, "unstorable": null, "finished": null, "held": false, "log": [{"at": 1798277998.2570052, "what": "called", "by": "host:13942", "detail": ""}]}');
INSERT INTO resume_conform_guard VALUES ('operation:a882c421d434812a40e94d7f563000ea', '{"id": "a882c421d434812a40e94d7f563000ea", "name": "refund", "module": null, "identity": {"order": "failed", "amount": 2}, "arguments": {"order": "failed", "amount": 2}, "state": "unknown", "first_sent": 1798277998.268063, "generation": 1, "result": null, "unstorable": null, "finished": null, "held": false, "log": [{"at": 1798277998.268063, "what": "called", "by": "host:13912", "detail": ""}, {"at": 1798277998.2687216, "what": "raised", "by": "host:13912", "detail": "OSError: no reply"}]}');
INSERT INTO resume_conform_guard VALUES ('thread:"t"', '{"2ff04ca39756f5e19882b6386b8f9718": {"value": true, "checkpoint": "1f201105-0744-6701-8000-d39629b75439"}}');
ALTER TABLE ONLY resume_conform_guard
    ADD CONSTRAINT resume_conform_guard_pkey PRIMARY KEY (key);
