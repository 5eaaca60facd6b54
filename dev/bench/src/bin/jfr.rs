//! `tenure report` on 200 MB of JFR's samples, beside the JDK's `jfr view allocation-by-site`.

use anyhow::{Context, Result};
use tenure_bench::{data_folder, measure, race, tenure, verdict};
use tenure_testkit::{Jdk, stdout_of};

const SIZE: u64 = 200_000_000;
const TARGET_RATIO: f64 = 10.0;

fn main() -> Result<()> {
    let (jdk, file) = (Jdk::get(25).context("no JDK 25")?, data_folder()?.join("samples.jfr"));
    if !file.exists() {
        // Unthrottled, and with the smallest TLABs, the JVM takes a sample every 2 KB.
        let start = format!(
            "-XX:StartFlightRecording=filename={},settings=profile,maxsize={SIZE},jdk.ObjectAllocationSample#throttle=off",
            file.display()
        );
        let options =
            ["-Xmx512m", "-XX:+UseSerialGC", "-XX:-ResizeTLAB", "-XX:TLABSize=2k", &start];
        stdout_of(&mut jdk.java("jfr/Callers.java", &options, &["28000000"]));
    }
    let [ours, theirs] = race(
        3,
        [&|| measure(tenure().arg("report").arg(&file)), &|| {
            measure(jdk.tool("jfr").args(["view", "allocation-by-site"]).arg(&file))
        }],
    )?;
    let (ratio, megabytes) = (theirs.seconds / ours.seconds, file.metadata()?.len() / 1_000_000);
    let figure = format!("{ratio:.1}x: {:.2} s against {:.2} s", ours.seconds, theirs.seconds);
    verdict(&format!("{megabytes} MB, against jfr view"), &figure, "10x", ratio >= TARGET_RATIO);
    println!("Peak memory: {} MiB against {} MiB", ours.peak_rss >> 20, theirs.peak_rss >> 20);
    Ok(())
}
