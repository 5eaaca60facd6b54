use std::path::PathBuf;
use std::process::Command;

use serde_json::json;
use tenure_testkit::{Jdk, json_of, pypi_packages, stdout_of};

use crate::support::{Shop, documented, shop};

fn package(name: &str) -> Option<PathBuf> {
    let version = if name == "duckdb" { "2.0.1" } else { "4.3.0" };
    pypi_packages(&[&format!("{name}=={version}")])
}

/// Runs a script beside a `fleet` folder with both dumps in it.
fn python(shop: &Shop, name: &str, script: &str) -> Option<Command> {
    let mut python = Command::new("python3");
    python
        .env("PYTHONPATH", package(name)?)
        .current_dir(shop.folder.join(name))
        .args(["-c", script]);
    Some(python)
}

fn export_fleet(shop: &Shop, name: &str) {
    for dump in ["before", "after"] {
        let (source, folder) = (format!("{dump}.hprof"), format!("{name}/fleet/{dump}"));
        shop.json(&["export", &source, "-o", &folder, "--tag", dump]);
    }
}

#[test]
fn duckdb_reads_the_tables_that_sql_has() {
    let Some(shop) = shop() else { return };
    let Some(mut example) = python(shop, "duckdb", &documented("python")[0]) else { return };
    export_fleet(shop, "duckdb");
    assert!(stdout_of(&mut example).starts_with("[('after', 'byte[]', "));

    let checks = [
        "SELECT count(*), count(DISTINCT id), sum(shallow), sum(retained), count(DISTINCT dominator) FROM objects",
        "SELECT count(*), count(DISTINCT target), count(DISTINCT field), sum(position), count(DISTINCT strength) FROM refs",
        "SELECT id, class, shallow, retained, dominator, class_id FROM objects WHERE class = 'Shop$Category' ORDER BY id",
        "SELECT count(*), sum(count), count(loader), max(name) FROM classes",
        "SELECT kind, count(*), count(frame) FROM roots GROUP BY kind ORDER BY kind",
        "SELECT name, retained FROM threads ORDER BY name",
    ];
    let script = "import duckdb, json, sys
for table in ['objects', 'refs', 'classes', 'roots', 'threads']:
    duckdb.sql(f\"CREATE VIEW {table} AS FROM 'fleet/*/{table}.parquet' WHERE dump = 'after'\")
print(json.dumps([duckdb.sql(sql).fetchall() for sql in sys.argv[1:]]))";
    let theirs = json_of(python(shop, "duckdb", script).unwrap().args(checks));
    assert_eq!(theirs, json!(checks.map(|sql| shop.rows(sql))));

    let mixed = shop.refusal(&["export", "before.hprof", "-o", "duckdb/fleet/after"]);
    assert!(mixed.contains("holds the tables of after"), "{mixed}");
}

#[test]
#[ignore = "soak"]
fn spark_runs_the_documented_example() {
    let (Some(shop), Some(jdk)) = (shop(), Jdk::get(17)) else { return };
    let Some(mut example) = python(shop, "pyspark", &documented("python")[1]) else { return };
    export_fleet(shop, "pyspark");
    let local = "--master local[1] --conf spark.ui.enabled=false --conf spark.driver.host=127.0.0.1 \
                 --conf spark.sql.shuffle.partitions=1 --driver-java-options -XX:TieredStopAtLevel=1 pyspark-shell";
    example.env("JAVA_HOME", jdk.home).env("SPARK_LOCAL_IP", "127.0.0.1");
    let shown = stdout_of(example.env("PYSPARK_SUBMIT_ARGS", local)).replace(' ', "");
    let ours = &shop.rows("SELECT count, shallow FROM classes WHERE name = 'byte[]'")[0];
    assert!(shown.contains(&format!("|after|byte[]|{}|{}|", ours[0], ours[1])), "{shown}");
}
