use super::*;

fn room(memberships: &str, filesystem: &str, files: &[(&str, &str)]) -> (u64, Scope) {
    with_files(memberships, filesystem, files, |it| (it.now().bytes, it.now().scope))
}

fn with_files<T>(
    memberships: &str,
    filesystem: &str,
    files: &[(&str, &str)],
    look: impl FnOnce(&Headroom) -> T,
) -> T {
    let top = tempfile::tempdir().unwrap();
    for (name, text) in [("meminfo", "MemFree: 1 kB\nMemAvailable:    9 kB\n")].iter().chain(files)
    {
        let path = top.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let mounts = format!("2 1 0:2 / {} rw - {filesystem}\n", top.path().display());
    let cgroup = CgroupPlace::find(memberships, &mounts, Controller::Memory);
    look(&Headroom { meminfo: top.path().join("meminfo"), cgroup, _mount: None })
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
    assert_eq!(with(&[]), (1400, Scope::Cgroup));
    assert_eq!(with(&[("pod/app/memory.high", "3700\n")]).0, 100);
    let unwritten = "inactive_file 300\nfile_dirty 100\nfile_writeback 50\n";
    assert_eq!(with(&[("pod/app/memory.stat", unwritten)]).0, 1150);
    assert_eq!(with(&[("pod/app/memory.high", "1000\n")]).0, 0);
    assert_eq!(with(&[("pod/memory.max", "8000\n"), ("pod/memory.current", "7950\n")]).0, 50);
    assert_eq!(with(&[("pod/app/memory.max", "max\n")]), (9 << 10, Scope::Host));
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
    assert_eq!(with(5000), (1300, Scope::Cgroup));
    assert_eq!(with(9223372036854771712), (9 << 10, Scope::Host));
}

#[test]
fn the_cpu_quota_is_the_smallest_above() {
    let quota = |memberships, filesystem, files: &[_]| {
        with_files(memberships, filesystem, files, |it| {
            cpu_quota::smallest_quota(it.cgroup.as_ref()?)
        })
    };
    let second = |pod, app| {
        quota(
            "0::/pod/app\n",
            "cgroup2 cgroup2 rw",
            &[("pod/cpu.max", pod), ("pod/app/cpu.max", app)],
        )
    };
    assert_eq!(second("max 100000\n", "max 100000\n"), None);
    assert_eq!(second("25000 100000\n", "max 100000\n"), Some(0.25));
    assert_eq!(second("200000 100000\n", "5000 50000\n"), Some(0.1));
    let first = |micros| {
        let files = [("app/cpu.cfs_quota_us", micros), ("app/cpu.cfs_period_us", "100000\n")];
        quota("4:cpu,memory:/app\n", "cgroup cgroup rw,cpu,memory", &files)
    };
    assert_eq!((first("-1\n"), first("50000\n")), (None, Some(0.5)));
}

#[test]
fn the_budget_leaves_a_neighbour_room_to_grow() {
    let budget = |limit: u64, occupied: u64| {
        let (limit, usage) = ((limit << 20).to_string(), (occupied << 20).to_string());
        let files = [
            ("meminfo", "MemAvailable: 10240000 kB\n"),
            ("pod/memory.max", &*limit),
            ("pod/memory.current", &*usage),
        ];
        with_files("0::/pod/app\n", "cgroup2 cgroup2 rw", &files, Headroom::budget) >> 20
    };
    assert_eq!(budget(1000, 0), 600);
    assert_eq!(budget(1000, 300), 700 - 300 - 64);
    assert_eq!(budget(3000, 2400), 200 - 64);
    assert_eq!(budget(1000, 990), 16);
    assert_eq!(budget(100_000, 0), 6000);
}

#[test]
fn version_1_knows_of_a_limit_above_its_sight() {
    let is_unseen = |own: &str, inherited: &str| {
        let stat = format!("hierarchical_memory_limit {inherited}\n");
        let files = [
            ("meminfo", "MemTotal: 100 kB\n"),
            ("memory.stat", &*stat),
            ("memory.limit_in_bytes", own),
        ];
        with_files(
            "4:memory:/\n",
            "cgroup cgroup rw,memory",
            &files,
            Headroom::may_have_unseen_limit,
        )
    };
    let none = "9223372036854771712";
    assert_eq!(
        [is_unseen(none, "5000"), is_unseen("5000", "5000"), is_unseen(none, none)],
        [true, false, false]
    );
}
