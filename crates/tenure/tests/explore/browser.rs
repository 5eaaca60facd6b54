use std::process::Command;

use tenure_testkit::{fixture, prepared, program, skip, stdout_of};

use crate::support::shop;

const PLAYWRIGHT: &str = "playwright-core@1.66.1";

/// With `TENURE_SCREENSHOTS=DIR`, the tour leaves a picture of each view there.
#[test]
fn chromium_tours_every_view() {
    let (Some(shop), Some(chromium), Some(node)) = (shop(), program("chromium"), program("node"))
    else {
        return;
    };
    let install = |folder: &std::path::Path| {
        let mut npm = Command::new("npm");
        npm.args(["install", "--silent", "--no-audit", PLAYWRIGHT, "--prefix"]).arg(folder);
        npm.status().is_ok_and(|status| status.success())
    };
    let Some(modules) = prepared(PLAYWRIGHT, install).or_else(|| skip(PLAYWRIGHT)) else { return };
    stdout_of(&mut shop.tenure(&["report", "after.hprof", "--waste", "-o", "offline.html"]));
    let served = shop.serve(&["before.hprof", "after.hprof", "shop.tenure", "gc.log"]);
    let mut tour = Command::new(node);
    tour.arg(fixture("explorer/tour.js")).arg(modules).arg(chromium).arg(&served.url);
    assert_eq!(stdout_of(tour.arg(shop.folder.join("offline.html"))), "toured\n");
}
