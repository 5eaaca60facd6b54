use super::*;

const JVM: Pid = Pid(u32::MAX);

/// Writes `files` under a mount point with a space in its name, and reads them back.
fn read(memberships: &str, root: &str, filesystem: &str, files: &[(&str, &str)]) -> Option<Cgroup> {
    let top = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = top.path().join("cg roup").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let top = top.path().display();
    let mounts = format!(
        "1 0 0:1 / / rw - ext4 /dev/sda rw\n\
         2 1 0:2 {root} {top}/cg\\040roup rw shared:9 - {filesystem}\n\
         3 1 0:3 / {top}/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
    );
    Cgroup::read(&Place::find(memberships, &mounts, Controller::Memory)?, JVM)
}

#[test]
fn version_2_takes_the_lowest_limit_above_it() {
    let files = [
        ("pod/memory.max", "4096000\n"),
        ("pod/app/memory.max", "max\n"),
        ("pod/app/memory.current", "3000000\n"),
        ("pod/app/memory.peak", "3500000\n"),
        ("pod/app/memory.stat", "file_mapped 7\nfile 900\nkernel_stack 5\nkernel 60\nshmem 200\n"),
        ("pod/app/memory.events", "oom 9\noom_kill 2\noom_group_kill 1\n"),
        ("pod/app/cgroup.procs", &format!("{JVM}\n0\n")),
        ("pod/app/side/cgroup.procs", &format!("{}\n", std::process::id())),
    ];
    let it = read("0::/pod/app\n", "/", "cgroup2 cgroup2 rw", &files).unwrap();
    assert_eq!((it.version, it.limit, it.usage), (2, Some(4096000), 3000000));
    assert_eq!((it.page_cache, it.tmpfs), (700, 200));
    assert_eq!((it.peak, it.kernel, it.oom_kills), (Some(3500000), Some(60), Some(2)));
    assert_eq!((it.other_process_count, it.other_processes[0].pid), (1, std::process::id()));
}

#[test]
fn version_1_is_found_under_a_containers_mount() {
    let memberships = "5:cpu,cpuacct:/other\n4:hugetlb,memory:/docker/a:b\n0::/\n";
    for (limit, expected) in [("8192", Some(8192)), ("9223372036854771712", None)] {
        let stat =
            format!("cache 1\nhierarchical_memory_limit {limit}\ntotal_cache 900\ntotal_shmem 300");
        let files = [
            ("memory.usage_in_bytes", "5000\n"),
            ("memory.stat", &stat),
            ("memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n"),
        ];
        let filesystem = "cgroup cgroup rw,hugetlb,memory";
        let it = read(memberships, "/docker/a:b", filesystem, &files).unwrap();
        assert_eq!((it.version, &*it.path, it.limit, it.usage), (1, "/docker/a:b", expected, 5000));
        assert_eq!((it.page_cache, it.tmpfs, it.peak, it.oom_kills), (600, 300, None, Some(3)));
    }
}

#[test]
fn another_cgroups_figures_are_never_given() {
    let files = [("memory.current", "1\n"), ("memory.stat", "file 1\n")];
    let read = |memberships, root| read(memberships, root, "cgroup2 cgroup2 rw", &files);
    assert_eq!(read("0::/\n", "/").map(|it| it.usage), Some(1));
    assert_eq!(read("0::/../cg roup\n", "/"), None);
    assert_eq!(read("0::/theirs\n", "/ours"), None);
    assert_eq!(read("4:memory:/\n0::/\n", "/"), None);
}
