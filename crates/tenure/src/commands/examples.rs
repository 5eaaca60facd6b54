//! The two examples at the end of each command's help.

const EXAMPLES: &[(&str, [&str; 2])] = &[
    ("report", ["heap.hprof", "4242 -o report.html"]),
    (
        "histo",
        [
            "heap.hprof --match '^com\\.example' --sort count",
            "heap.hprof --live --by package --csv",
        ],
    ),
    ("top", ["heap.hprof --under App.SERVICE", "heap.hprof --if-cleared Service.profiles"]),
    ("show", ["heap.hprof App.SERVICE.profiles", "heap.hprof 0x7f3c81a0 --limit 100"]),
    (
        "why",
        ["heap.hprof HashMap.Node", "heap.hprof com.example.Session --exclude Registry.sessions"],
    ),
    (
        "objects",
        [
            "heap.hprof com.example.Order --by-field status",
            "heap.hprof 'suspect:1 | retained | class byte[]' --by holder",
        ],
    ),
    ("loaders", ["heap.hprof", "4242 --limit 0"]),
    ("roots", ["heap.hprof", "core.4242 --json"]),
    ("properties", ["heap.hprof", "core.4242 --json"]),
    ("threads", ["heap.hprof", "4242 --stacks-only"]),
    (
        "diff",
        [
            "before.hprof after.hprof --max-holder-growth 2m",
            "1.hprof 2.hprof 3.hprof -o growth.html",
        ],
    ),
    (
        "check",
        [
            "heap.hprof --max-instances com.example.Session=0",
            "heap.hprof --max-retained App.CACHE=64m",
        ],
    ),
    ("cache", ["list", "clear"]),
    ("serve", ["heap.hprof", "before.hprof after.hprof app.jfr gc.log"]),
    (
        "query",
        [
            "heap.hprof \"SELECT id, size(id) FROM instances('java.util.HashMap') ORDER BY 2 DESC LIMIT 5\"",
            "heap.hprof \"SELECT name, count FROM classes WHERE name REGEXP 'Cache|Pool'\" --csv",
        ],
    ),
    ("dump", ["4242 -o heap.hprof.gz", "heap.hprof --redact -o shareable.hprof"]),
    ("ps", ["--limit 10", "--json"]),
    ("rss", ["4242", "4242 --every 10s -o rss.jsonl"]),
    ("watch", ["4242 -o evidence", "com.example.Main -o evidence --on-dump ./upload.sh"]),
    (
        "record",
        ["4242 -d 60s -o flame.html", "-e alloc,nativemem -o app.tenure -- java -jar app.jar"],
    ),
    ("export", ["app.jfr -o flame.html", "heap.hprof -o tables"]),
    ("agent", ["-o libtenure.so", "-o /opt/tenure/libtenure.so --json"]),
    ("gc", ["gc.log gc.log.0", "app.jfr -o pauses.html"]),
    ("symbolize", ["hs_err_pid4242.log", "-e libapp.so -fiC 0x1a2b"]),
    ("mcp", ["--values", "--live"]),
    ("schema", ["report", "error"]),
    ("completions", ["bash", "zsh"]),
    ("man", ["-o ~/.local/share/man/man1", "-o /usr/local/share/man/man1"]),
];

pub fn add_to(command: clap::Command) -> clap::Command {
    let name = command.get_name().to_owned();
    let examples = EXAMPLES.iter().filter(|(of, _)| *of == name).flat_map(|(_, examples)| examples);
    let lines: String = examples.map(|example| format!("\n  tenure {name} {example}")).collect();
    let earlier = command.get_after_help().map(|text| format!("{text}\n\n")).unwrap_or_default();
    command.after_help(format!("{earlier}Examples:{lines}"))
}

#[test]
fn every_command_has_examples_that_parse() {
    for command in super::Cli::definition().get_subcommands() {
        let name = command.get_name();
        let (_, examples) = EXAMPLES.iter().find(|(of, _)| *of == name).expect(name);
        for example in examples {
            let words = shlex::split(example).unwrap();
            let arguments = ["tenure", name]
                .into_iter()
                .chain(words.iter().map(String::as_str))
                .map(Into::into)
                .collect();
            assert_eq!(super::Cli::parse_all(arguments).err().map(|it| it.to_string()), None);
        }
    }
}
