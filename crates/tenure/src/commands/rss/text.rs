//! An account as text.

use std::cmp::Reverse;

use tenure_account::{Account, Cgroup, Nmt, Part, PartName};

use crate::text::{STRONG, Table, bytes, count, counted, percent, printable};

/// A file that takes less than one part in so many of the whole is not named.
const NOTABLE: u64 = 100;

pub fn describe(account: &Account, pid: Option<u32>, limit: usize) -> String {
    let subject = pid.map_or("The core's JVM had about".to_owned(), |pid| format!("JVM {pid} has"));
    let mut text = format!(
        "{STRONG}{subject} {} resident{STRONG:#} ({}, {})\n\n{}",
        bytes(account.rss),
        printable(&account.jvm_version),
        account.collector,
        parts(account)
    );
    for (size, place) in [(account.swap, "swapped out"), (account.hugetlb, "in huge pages")] {
        if size > 0 {
            text += &format!("\n  Another {} is {place}.\n", bytes(size));
        }
    }
    text.extend(account.nmt.as_ref().map(|it| nmt(it, limit)));
    text.extend(account.cgroup.as_ref().map(cgroup));
    text.extend(
        pid.and_then(|pid| next(account, pid)).map(|command| format!("\nNext: {command}\n")),
    );
    text
}

fn parts(account: &Account) -> Table<4> {
    let mut table = Table::new([">Resident", ">Share", "Part", ""]).indented(2);
    let mut row = |size, label: &str, note| {
        table.row([bytes(size), percent(size, account.rss), label.to_owned(), note])
    };
    let mut parts: Vec<_> = account.parts.iter().collect();
    parts.sort_by_key(|part| Reverse(part.resident));
    for part in parts {
        row(part.resident, part.name.label(), note(account, part).unwrap_or_default());
    }
    row(account.unexplained, "Unexplained", String::new());
    table
}

fn note(account: &Account, part: &Part) -> Option<String> {
    match part.name {
        PartName::JavaHeap => {
            let (used, max) = (account.heap.used?, account.heap.max?);
            Some(format!("{} in use, at most {}", bytes(used), bytes(max)))
        }
        PartName::JavaHeapAliases => Some("ZGC maps it several times; this takes no memory".into()),
        PartName::ThreadStacks => Some(counted(account.stacks, "stack", "stacks")),
        PartName::MallocInUse => Some("the JVM's own, native libraries' and Unsafe's".into()),
        PartName::MallocFree => {
            Some(format!("kept by {}", counted(account.malloc?.arenas, "arena", "arenas")))
        }
        _ => {
            let notable = part.files.iter().filter(|file| file.resident > account.rss / NOTABLE);
            let named = notable.map(|file| {
                let name = file.path.rsplit('/').next().unwrap_or_default();
                format!("{name} {}", bytes(file.resident))
            });
            Some(named.collect::<Vec<_>>().join(", "))
        }
    }
}

fn nmt(nmt: &Nmt, limit: usize) -> String {
    let mut table = Table::new([">", ""]).indented(2);
    let (first, rest) = nmt.malloc.split_at(limit.min(nmt.malloc.len()));
    first.iter().for_each(|category| table.row([bytes(category.bytes), category.name.clone()]));
    if !rest.is_empty() {
        let size = rest.iter().fold(0, |sum: u64, category| sum.saturating_add(category.bytes));
        table.row([bytes(size), counted(rest.len() as u64, "more category", "more categories")]);
    }
    if let Some(untracked) = nmt.untracked {
        table.row([bytes(untracked), "Outside NMT: native libraries, and headers".to_owned()]);
    }
    format!("\n{STRONG}Allocated from malloc, by NMT{STRONG:#} (resident or not)\n{table}")
}

fn cgroup(cgroup: &Cgroup) -> String {
    let mut table = Table::new([">", "", ""]).indented(2);
    let mut row = |figure, label: &str, note: String| table.row([figure, label.to_owned(), note]);
    let share = cgroup.limit.map(|limit| format!("{} of the limit", percent(cgroup.usage, limit)));
    row(cgroup.limit.map_or("none".to_owned(), bytes), "Limit", String::new());
    row(bytes(cgroup.usage), "In use", share.unwrap_or_default());
    row(
        bytes(cgroup.page_cache),
        "Screen cache",
        "the kernel takes it back before it kills".into(),
    );
    row(bytes(cgroup.tmpfs), "tmpfs and shared memory", String::new());
    for (size, label) in [(cgroup.kernel, "Kernel"), (cgroup.peak, "Peak")] {
        size.into_iter().for_each(|size| row(bytes(size), label, String::new()));
    }
    let largest = cgroup.other_processes.iter().map(|it| format!("{} {}", it.name, bytes(it.rss)));
    row(
        bytes(cgroup.other_processes_rss),
        &counted(cgroup.other_process_count, "other process", "other processes"),
        largest.collect::<Vec<_>>().join(", "),
    );
    if let Some(kills) = cgroup.oom_kills {
        row(count(kills), "Out-of-memory kills", String::new());
    }
    format!("\n{STRONG}Its cgroup{STRONG:#} {}\n{table}", printable(&cgroup.path))
}

/// The command that looks into the largest part that one can.
fn next(account: &Account, pid: u32) -> Option<String> {
    let choices = [
        (account.resident(PartName::JavaHeap), format!("tenure report {pid}")),
        (
            account.resident(PartName::DirectBuffers),
            format!("tenure why {pid} java.nio.DirectByteBuffer"),
        ),
        (account.resident(PartName::ThreadStacks), format!("tenure threads {pid} --stacks-only")),
        (
            account.resident(PartName::MallocInUse).max(account.unexplained),
            format!("tenure record {pid} -e nativemem -d 60 -o native.tenure"),
        ),
    ];
    choices.into_iter().max_by_key(|(size, _)| *size).map(|(_, command)| command)
}
