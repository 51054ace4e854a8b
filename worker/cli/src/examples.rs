//! What ends the `--help` of each command.

macro_rules! examples {
    ($($name:ident: $($line:literal),+;)+) => {
        $(pub const $name: &str = concat!("Examples:", $("\n  ", $line),+);)+
    };
}

examples! {
    WEIR:
        "weir sql",
        "weir run job.sql",
        "weir run job.yaml --parallelism 4 --task-managers 2",
        "weir explain job.sql",
        "weir diff deployed.yaml edited.yaml",
        "weir savepoint take job.sql --name before-edit",
        "weir run job.sql --restore checkpoints/savepoints/before-edit";
    RUN:
        "weir run job.sql",
        "weir run job.yaml --parallelism 4 --task-managers 2",
        "weir run job.sql --dashboard-port 9000",
        "weir run job.sql --restore checkpoints/savepoints/before-edit";
    SQL:
        "weir sql",
        "weir sql --init tables.sql",
        "weir sql -f report.sql > report.tsv",
        "echo 'SELECT 1 + 1;' | weir sql";
    EXPLAIN: "weir explain job.sql";
    VALIDATE: "weir validate job.sql", "weir validate jobs/*.yaml";
    DIFF: "weir diff deployed.yaml edited.yaml";
    CHECKPOINTS: "weir checkpoints job.sql", "weir checkpoints s3://bucket/weir/default/revenue 42 --json";
    SAVEPOINT: "weir savepoint take job.sql --name before-edit", "weir savepoint delete job.sql before-edit";
    TAKE:
        "weir savepoint take job.sql --name before-edit",
        "weir savepoint take checkpoints --to s3://bucket/backups/revenue";
    DELETE: "weir savepoint delete job.sql before-edit", "weir savepoint delete s3://bucket/backups/revenue";
    HISTORY: "weir history checkpoints", "weir history s3://bucket/weir --listen 127.0.0.1:9000";
    COMPLETIONS:
        "source <(weir completions bash)",
        "weir completions zsh > ~/.zfunc/_weir",
        "weir completions fish > ~/.config/fish/completions/weir.fish";
}
