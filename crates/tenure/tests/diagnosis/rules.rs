//! Each rule, on the library that it knows.

use tenure_testkit::stdout_of;

use crate::{CAFFEINE, GUAVA, HSQLDB, Program, SPRING_BOOT, rules};

const HIBERNATE: &str = "org.hibernate.orm:hibernate-core:6.5.3.Final";
const JACKSON: &str = "com.fasterxml.jackson.core:jackson-databind:2.17.2";
const LOGBACK: &str = "ch.qos.logback:logback-classic:1.5.12";

#[test]
fn executor() {
    for version in [17, 21, 25] {
        let Some(program) = Program::new("MailService", version, &[]) else { continue };
        let screen = [
            "Its queue has no bound, and all 4 workers are asleep in Heap.sleepForever",
            "% in Mail.body",
            "Mail{to=\"u",
            "→ MailService.pool → ThreadPoolExecutor.workQueue",
        ];
        let suspect =
            program.run("").only_suspect("MailService.pool has 20,000 queued tasks", &screen);
        assert_eq!(rules(&suspect), ["executor"]);
        assert_eq!(suspect["owner"], "com.example.MailService.pool");
        assert_eq!(suspect["by_field"][0]["path"], "com.example.MailService$Mail.body");
        // A body is a String of 24 bytes and an array of 528.
        let bodies = suspect["by_field"][0]["retained"].as_f64().unwrap() / (20_000.0 * 552.0);
        assert!((0.85..1.15).contains(&bodies), "{suspect:#}");
    }
}

#[test]
fn cancelled_tasks() {
    let Some(program) = Program::new("RpcClient", 17, &[]) else { return };
    let headline = "RpcClient.TIMEOUTS has 80,000 scheduled tasks, nearly all cancelled";
    let suspect = program.run("").only_suspect(headline, &["setRemoveOnCancelPolicy"]);
    assert_eq!(rules(&suspect), ["cancelled_tasks"]);
}

#[test]
fn futures() {
    let Some(program) = Program::new("Connection", 25, &[]) else { return };
    let run = program.run("");
    let screen =
        ["Connection.AWAITED has 15,000 entries", "CompletableFutures in it have not completed"];
    run.first_suspect("Connection.CLOSED has 15,000 callbacks waiting", &screen);
    let all = run.report()["suspects"].as_array().unwrap().clone();
    assert_eq!(all.iter().map(rules).collect::<Vec<_>>(), [["futures"]; 2]);
}

fn cache(library: &str, expiry: &str) {
    let Some(program) = Program::new("Caches", 21, &[GUAVA, CAFFEINE]) else { return };
    let screen = ["cache has no maximum size", expiry, "% in Profile.avatar"];
    let suspect = program.run(library).only_suspect("Caches.profiles has 10,000 entries", &screen);
    assert_eq!(rules(&suspect), [library]);
    program.run(&format!("bounded-{library}")).assert_healthy();
}

#[test]
fn guava() {
    cache("guava", "no fixed expiry");
}

#[test]
fn caffeine() {
    cache("caffeine", "expire only after 2h");
}

#[test]
fn hibernate_session() {
    let Some(program) = Program::new("Invoices", 17, &[HIBERNATE, HSQLDB]) else { return };
    let headline = "a local of Invoices.importAll has a Hibernate session with 5,000 entities";
    let suspect = program.run("session").only_suspect(headline, &["% in Invoice.pdf", "clear()"]);
    assert_eq!((rules(&suspect), &suspect["entries"]), (vec!["hibernate_session"], &5000.into()));
    assert!(suspect["retained"].as_u64() > Some(5000 * 2200), "{suspect:#}");
}

#[test]
fn hibernate_plans() {
    let Some(program) = Program::new("Invoices", 21, &[HIBERNATE, HSQLDB]) else { return };
    let headline = "Invoices.factory has cached 250 query plans";
    let suspect = program.run("plans").only_suspect(headline, &["from Invoice i where"]);
    assert_eq!(rules(&suspect), ["hibernate_plans"]);
}

#[test]
fn micrometer() {
    let library = "io.micrometer:micrometer-core:1.13.6";
    let Some(program) = Program::new("Metrics", 21, &[library]) else { return };
    let run = program.run("");
    let headline = "the meter orders.lookup has 10,000 series in Metrics.REGISTRY";
    assert_eq!(rules(&run.only_suspect(headline, &["The tag orderId has"])), ["micrometer"]);
    for file in ["report.html", "report.md"] {
        stdout_of(&mut run.tenure(&["report", "heap.hprof", "-o", file]));
        let shared = std::fs::read_to_string(run.folder.path().join(file)).unwrap();
        assert!(shared.contains("one meter has 10,000 series"), "{file}");
        assert!(!shared.contains("orders.lookup") && !shared.contains("orderId"), "{file}");
    }
}

#[test]
fn async_log() {
    let Some(program) = Program::new("Logging", 21, &[LOGBACK]) else { return };
    let headline = "10,000 log events are queued in the AsyncAppender \"SHIPPING\"";
    let screen = ["Its queue takes 100,000 events, and its only worker is asleep"];
    assert_eq!(rules(&program.run("queue").only_suspect(headline, &screen)), ["async_log"]);
}

#[test]
fn thread_local() {
    let Some(program) = Program::new("Logging", 17, &[LOGBACK]) else { return };
    let headline = "LogbackMDCAdapter.readWriteThreadLocalMap has 16,000 entries in 8 threads";
    let suspect = program.run("context").only_suspect(headline, &["MDC.clear()"]);
    assert_eq!(rules(&suspect), ["thread_local"]);
}

#[test]
fn http_sessions() {
    let Some(program) = Program::new("WebShop", 21, &[SPRING_BOOT]) else { return };
    let screen = ["They time out after 30m."];
    let suspect = program.run("/cart").only_suspect("keeps 400 HTTP sessions", &screen);
    assert_eq!(rules(&suspect), ["http_sessions"]);
}

#[test]
fn netty() {
    let Some(program) = Program::new("Frames", 21, &["io.netty:netty-buffer:4.1.114.Final"]) else {
        return;
    };
    let run = program.run("");
    let suspect =
        run.only_suspect("off-heap: Netty's pool has 8 chunks", &["32.00 MiB are handed out"]);
    assert_eq!((rules(&suspect), &suspect["kind"]), (vec!["netty"], &"direct_buffers".into()));
    assert_eq!(suspect["outside_heap"].to_string(), run.printed.trim());
}

#[test]
fn direct_buffers() {
    let Some(program) = Program::new("Mistakes", 25, &[]) else { return };
    let suspect =
        program.run("buffers").first_suspect("Mistakes.BUFFERS has 39.06 MiB of direct", &[]);
    assert_eq!(
        (rules(&suspect), &suspect["outside_heap"]),
        (vec!["direct_buffers"], &40_960_000.into())
    );
}

#[test]
fn client_per_call() {
    let Some(program) = Program::new("Clients", 21, &[JACKSON]) else { return };
    for (kind, headline, finding) in [
        ("mappers", "SESSIONS has 300 entries", "Session.mapper has 300 separate ObjectMapper"),
        ("timers", "300 threads named \"lease-#\"", "They keep the application's Renewal"),
        ("pools", "300 threads named \"pool-#-thread-#\"", "its own thread pool"),
    ] {
        assert_eq!(
            rules(&program.run(kind).only_suspect(headline, &[finding])),
            ["client_per_call"]
        );
    }
    program.run("shared").assert_healthy();
    program.run("consumers").assert_healthy();
}

#[test]
fn blocked_threads() {
    for version in [21, 25] {
        let Some(program) = Program::new("Inventory", version, &[]) else { continue };
        let run = program.run("");
        // JDK 21 dumps no stack of a parked virtual thread.
        if version == 21 {
            assert!(run.report()["warnings"].to_string().contains("virtual threads"));
            continue;
        }
        let headline = "3,000 virtual threads are waiting in Inventory.reserve";
        let suspect = run.only_suspect(headline, &["one Semaphore, Inventory.permits"]);
        assert_eq!(rules(&suspect), ["blocked_threads"]);

        let threads = run.json(&["threads", "heap.hprof"]);
        let groups = threads["groups"].as_array().unwrap();
        assert_eq!(
            (&groups[0]["count"], threads["threads"].as_array().unwrap().len()),
            (&3000.into(), 1000)
        );
        assert_eq!(
            threads["total"],
            groups.iter().map(|it| it["count"].as_u64().unwrap()).sum::<u64>()
        );
        let text = stdout_of(&mut run.tenure(&["threads", "heap.hprof"]));
        assert!(
            text.contains("3,000 × \"#\" WAITING") && text.contains("has \"article-"),
            "{text}"
        );
    }
}

#[test]
fn delete_on_exit() {
    let Some(program) = Program::new("Mistakes", 17, &[]) else { return };
    let suspect = program
        .run("files")
        .only_suspect("deleteOnExit has been called for 40,000", &["\"upload-"]);
    assert_eq!(rules(&suspect), ["delete_on_exit"]);
}

#[test]
fn keys_without_equals() {
    let Some(program) = Program::new("Mistakes", 21, &[]) else { return };
    let suspect =
        program.run("keys").only_suspect("Mistakes.BY_KEY has 40,000", &["Give Key equals()"]);
    assert_eq!(rules(&suspect), ["keys_without_equals"]);
    let by_identity = program.run("identity").first_suspect("Mistakes.BY_KEY", &[]);
    assert!(!rules(&by_identity).contains(&"keys_without_equals"), "{by_identity:#}");
}

#[test]
fn weak_hash_map() {
    let Some(program) = Program::new("Mistakes", 25, &[]) else { return };
    let screen = ["hold their own keys, in Details.owner"];
    let suspect = program.run("weak").only_suspect("Mistakes.DETAILS has 40,000", &screen);
    assert_eq!(rules(&suspect), ["weak_hash_map"]);
}

#[test]
fn class_loader() {
    let Some(program) = Program::new("Plugins", 21, &[]) else { return };
    let run = program.run_with(&["-XX:MaxMetaspaceSize=12m"], "");
    let screen = ["Metaspace was full", "kept by a Context in a ThreadLocal"];
    assert_eq!(rules(&run.first_suspect("Plugins.CONTEXTS keeps", &screen)), ["class_loader"]);
    assert_eq!(run.report()["out_of_memory"]["kind"], "metaspace");
}
