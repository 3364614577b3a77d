CREATE TABLE public.notes (
    id integer,
    note text
);
CREATE TABLE public.weir_commits (
    run text NOT NULL,
    stage text NOT NULL,
    target text NOT NULL,
    writer integer NOT NULL,
    checkpoint bigint,
    epoch bigint,
    committed_at timestamp with time zone
);
ALTER TABLE ONLY public.weir_commits
    ADD CONSTRAINT weir_commits_pkey PRIMARY KEY (run, stage, target, writer);
