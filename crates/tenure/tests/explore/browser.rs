use std::process::Command;

use tenure_testkit::{Jdk, fetched, fixture, program, skip, stdout_of};

use crate::pantry::Pantry;
use crate::support::shop;

const PLAYWRIGHT: &str = "playwright-core@1.66.1";

/// A recording of every event, and a dump that carries its samples and its ledger.
fn pantry() -> Option<Pantry> {
    let mut pantry = Pantry::native(&Jdk::get(17)?, &["-XX:+UseSerialGC"])?;
    pantry.record("-e alloc,nativemem,jni --live -i 32k");
    pantry.run("bake:6 brew:2 keep:20000 lend:10 gc fumble:4096");
    pantry.dump("--method jvm");
    pantry.recorder.take()?.stop();
    pantry.text("report pantry.hprof -o pantry.html");
    Some(pantry)
}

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
    let Some(modules) = fetched(PLAYWRIGHT, install).or_else(|| skip(PLAYWRIGHT)) else { return };
    stdout_of(&mut shop.tenure(&[
        "report",
        "after.hprof",
        "--waste",
        "--values",
        "-o",
        "offline.html",
    ]));
    let Some(pantry) = pantry() else { return };
    let native = ["pantry.hprof", "pantry.tenure"].map(|name| pantry.desk.path(name));
    let files = ["before.hprof", "after.hprof", "shop.tenure", "gc.log"];
    let served =
        shop.serve(&[&files[..], &native.each_ref().map(|it| it.to_str().unwrap())].concat());
    let mut tour = Command::new(node);
    tour.arg(fixture("explorer/tour.js")).arg(modules).arg(chromium).arg(&served.url);
    assert_eq!(
        stdout_of(tour.arg(shop.folder.join("offline.html")).arg(pantry.desk.path("pantry.html"))),
        "toured\n"
    );
}
