use super::*;

fn room(memberships: &str, filesystem: &str, files: &[(&str, &str)]) -> (u64, &'static str) {
    let top = tempfile::tempdir().unwrap();
    for (name, text) in [("meminfo", "MemFree: 1 kB\nMemAvailable:    9 kB\n")].iter().chain(files)
    {
        let path = top.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let mounts = format!("2 1 0:2 / {} rw - {filesystem}\n", top.path().display());
    let cgroup = CgroupPlace::find(memberships, &mounts, Controller::Memory);
    let room = Headroom { meminfo: top.path().join("meminfo"), cgroup }.now();
    (room.bytes, room.within)
}

#[test]
fn version_2_is_as_tight_as_the_fullest_group_above() {
    let with = |more: &[_]| {
        let app = [
            ("pod/app/memory.max", "5000\n"),
            ("pod/app/memory.high", "max\n"),
            ("pod/app/memory.current", "4000\n"),
            ("pod/app/memory.stat", "shmem 900\ninactive_file 300\nactive_file 200\n"),
        ];
        room("0::/pod/app\n", "cgroup2 cgroup2 rw", &[&app, more].concat())
    };
    assert_eq!(with(&[]), (1400, "the JVM's cgroup"));
    assert_eq!(with(&[("pod/app/memory.high", "3700\n")]).0, 100);
    let unwritten = "inactive_file 300\nfile_dirty 100\nfile_writeback 50\n";
    assert_eq!(with(&[("pod/app/memory.stat", unwritten)]).0, 1150);
    assert_eq!(with(&[("pod/app/memory.high", "1000\n")]).0, 0);
    assert_eq!(with(&[("pod/memory.max", "8000\n"), ("pod/memory.current", "7950\n")]).0, 50);
    assert_eq!(with(&[("pod/app/memory.max", "max\n")]), (9 << 10, "the host"));
    assert_eq!(with(&[("pod/app/memory.current", "")]).0, 400);
}

#[test]
fn version_1_goes_by_the_limit_that_it_inherits() {
    let with = |limit: u64| {
        let stat = format!(
            "inactive_file 1\nhierarchical_memory_limit {limit}\ntotal_inactive_file 300\n"
        );
        let files = [("app/memory.stat", &*stat), ("app/memory.usage_in_bytes", "4000\n")];
        room("4:memory:/app\n0::/\n", "cgroup cgroup rw,memory", &files)
    };
    assert_eq!(with(5000), (1300, "the JVM's cgroup"));
    assert_eq!(with(9223372036854771712), (9 << 10, "the host"));
}
