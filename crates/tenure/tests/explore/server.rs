use std::time::Duration;

use serde_json::json;

use crate::support::shop;

#[test]
fn only_the_printed_url_gets_in() {
    let Some(shop) = shop() else { return };
    let served = shop.serve(&["after.hprof"]);
    let (host, base) = served.parts();
    assert!(host.starts_with("127.0.0.1:") && base.len() > 32);
    assert_ne!(base, shop.serve(&["gc.log"]).parts().1);
    let status = |path: &str, headers: &str| served.exchange(&format!("GET {path}"), headers).0;
    let wrong = format!("/{}/", "0".repeat(base.len() - 2));
    for route in ["", "views/sql.js", "style.css", "api/files", "api/0/report", "api/progress/x"] {
        let path = format!("{base}{route}");
        for (headers, expected) in [
            ("Host: localhost:9000", 200),
            ("Host: [::1]:1\r\nOrigin: http://[::1]:1", 200),
            ("Host: localhost.example", 403),
            ("Host: localhost:80@example", 403),
            ("Accept: */*", 403),
            ("Host: localhost\r\nHost: example", 403),
            ("Host: localhost:1\r\nOrigin: http://localhost:2", 403),
            ("Host: localhost\r\nOrigin: null", 403),
        ] {
            assert_eq!(status(&path, headers), expected, "{route} with {headers}");
        }
        for start in ["/", "//", &wrong] {
            assert_eq!(status(&format!("{start}{route}"), "Host: localhost"), 403);
        }
    }
    for route in ["before.hprof", "../before.hprof", "api/1/report", "api/0/diff?old=1", "api/0/gc"]
    {
        assert_eq!(served.get(route).0, 404, "{route}");
    }
    for route in
        ["show?target=0x1", "histo?offset=-1", "instances?name=", "sql?sql=DROP+TABLE+roots"]
    {
        assert_eq!(served.get(&format!("api/0/{route}")).0, 400, "{route}");
    }
    assert_eq!(served.exchange(&format!("POST {base}"), "Host: localhost").0, 405);
}

#[test]
fn pages_add_up_to_the_list() {
    let Some(shop) = shop() else { return };
    let served = shop.serve(&["after.hprof"]);
    let table = &shop.rows("SELECT field(object('Shop.sessions'), 'table')")[0][0];
    let table = table.as_str().unwrap();
    for (list, key, total) in [
        ("histo?order=count", "classes", "total_rows"),
        ("show?target=Shop.sessions", "entries", "size"),
        (&format!("show?target={table}"), "elements", "non_null"),
        (&format!("top?under={table}"), "objects", "dominated"),
        ("show?target=Shop$Status.PAID", "referrers", "referrer_count"),
    ] {
        let rows = |window: &str| {
            served.json(&format!("api/0/{list}&{window}"))[key].as_array().unwrap().clone()
        };
        assert_eq!(
            [rows("limit=7"), rows("offset=7&limit=13")].concat(),
            rows("limit=20"),
            "{list}"
        );
        let total = served.json(&format!("api/0/{list}"))[total].as_u64().unwrap();
        assert_eq!(rows(&format!("offset={}", total - 3)).len(), 3, "{list}");
    }
    let shallow = |group| {
        let page = served.json(&format!("api/0/histo?limit=1000&group={group}"));
        page["classes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["shallow"].as_u64().unwrap())
            .sum::<u64>()
    };
    let reachable = &shop.json(&["report", "after.hprof"])["summary"]["reachable_bytes"];
    assert_eq!(json!([shallow("package"), shallow("loader")]), json!([reachable, reachable]));
}

#[test]
fn closing_a_request_ends_its_query() {
    let Some(shop) = shop() else { return };
    let served = shop.serve(&["after.hprof"]);
    let endless =
        "WITH+RECURSIVE+n(i)+AS+(SELECT+1+UNION+ALL+SELECT+i+FROM+n)+SELECT+count(*)+FROM+n";
    let route = format!("GET {}api/0/sql?sql={endless}", served.parts().1);
    let request = served.send(&route, "Host: localhost");
    assert_eq!(served.json("api/0/sql?sql=SELECT+7")["rows"], json!([[7]]));
    drop(request);
    // The server comes to rest, which an endless query would never let it.
    let processor_time = || {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", served.child.id())).unwrap();
        std::thread::sleep(Duration::from_millis(500));
        stat.split(' ').nth(13).unwrap().to_owned()
    };
    assert!((0..300).any(|_| processor_time() == processor_time()));
}

#[test]
fn a_damaged_index_is_rebuilt_under_the_same_url() {
    let Some(shop) = shop() else { return };
    let totals = "SELECT+count(*),sum(retained),max(id),(SELECT+count(*)+FROM+refs)+FROM+objects";
    let arguments = ["before.hprof", "--cache-dir", "damaged"];
    let expected = shop.serve(&arguments).json(&format!("api/0/sql?sql={totals}"));
    let indexes = std::fs::read_dir(shop.folder.join("damaged")).unwrap().flatten();
    let files = indexes.filter_map(|area| std::fs::read_dir(area.path()).ok()).flatten().flatten();
    let index = files.max_by_key(|file| file.metadata().unwrap().len()).unwrap().path();
    let mut bytes = std::fs::read(&index).unwrap();
    let columns = bytes.len() / 8..bytes.len() / 2;
    bytes[columns].iter_mut().step_by(4096).for_each(|byte| *byte ^= 0xff);
    std::fs::write(&index, &bytes).unwrap();

    let served = shop.serve(&arguments);
    let route = format!("api/0/sql?sql={totals}");
    assert_eq!(served.json(&route), expected);
    assert!(std::fs::read(&index).unwrap() != bytes);
}
