use tenure_testkit::{Jdk, fixture, pypi_packages, stdout_of};

use crate::{binary, seasons};

#[test]
fn the_official_client_follows_a_leak() {
    let (Some(desk), Some(jdk), Some(client)) =
        (seasons(), Jdk::get(17), pypi_packages(&["mcp==2.4.1"]))
    else {
        return;
    };
    let jvm = jdk.start("jfr/Store.java", &["-Xmx96m"], &["4000"]);
    let mut python = desk.command("python3");
    python.env("PYTHONPATH", client).arg(fixture("mcp/client.py")).arg(binary());
    assert_eq!(stdout_of(python.arg(jvm.pid().to_string())), "served\n");
}
