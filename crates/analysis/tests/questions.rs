//! Questions on tiny declared heaps, without a process or a JVM.

use serde_json::{Value, json};
use tenure_analysis::show::ShowQuestion;
use tenure_analysis::threads::ThreadsQuestion;
use tenure_analysis::top::TopQuestion;
use tenure_analysis::{Inspector, Question, Settings, Window};
use tenure_heap::{Heap, Options};
use tenure_testkit::model::{Model, int};

fn ask(model: Model, hides_values: bool, question: impl Question, window: Window) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("heap.hprof");
    std::fs::write(&path, model.finish()).unwrap();
    let options = Options { folder: folder.path().to_owned(), ..Options::default() };
    let heap = Heap::open(&path, &options, &|_, _, _| {}).unwrap();
    let mut settings = Settings::default();
    settings.hides_values = hides_values;
    let answer = question.answer(&Inspector::new(&heap, settings, &|_, _, _| {}), window);
    serde_json::to_value(answer.unwrap()).unwrap()
}

/// Five orders, which a map and a list both hold. The list is in two fields.
fn shop() -> Model {
    let mut heap = Model::default();
    let entry = |number| {
        let customer = heap.string(&format!("customer-{number}"));
        (customer, heap.object("shop.Order", &[("number", int(number)), ("customer", customer)]))
    };
    let entries: Vec<_> = (0..5).map(entry).collect();
    let list = heap.array_list(&entries.iter().map(|&(_, order)| order).collect::<Vec<_>>());
    let map = heap.hash_map(&entries);
    heap.statics("shop.Shop", &[("BY_CUSTOMER", map), ("RECENT", list), ("OPEN", list)]);
    heap
}

fn show(target: &str, hides_values: bool, window: Window) -> Value {
    ask(shop(), hides_values, ShowQuestion::about(target.to_owned()), window)
}

#[test]
fn a_window_of_a_map_has_keys_and_previews() {
    let shown = show("Shop.BY_CUSTOMER", false, Window { offset: 3, limit: 9 });
    let entries = shown["entries"].as_array().unwrap();
    assert_eq!((&shown["size"], entries.len()), (&json!(5), 2));
    assert_eq!(entries[0]["key"]["value"], "customer-3");
    assert_eq!(entries[0]["value"]["preview"], r#"Order{number=3, customer="customer-3"}"#);
}

#[test]
fn hidden_values_are_in_no_part_of_an_answer() {
    for target in ["Shop.BY_CUSTOMER", "shop.Order", "java.lang.String", "byte[]"] {
        assert!(show(target, false, Window::ALL).to_string().contains("customer-"), "{target}");
        assert!(!show(target, true, Window::ALL).to_string().contains("customer-"), "{target}");
    }
}

#[test]
fn an_object_is_freed_with_the_last_field_that_holds_it() {
    let freed = |fields: &[&str]| {
        let if_cleared = fields.iter().map(|&field| field.to_owned()).collect();
        let question = TopQuestion { if_cleared, ..TopQuestion::default() };
        ask(shop(), false, question, Window::ALL)["freed"]["objects"].as_u64().unwrap()
    };
    let (list, map, orders_with_strings) = (2, 2 + 5, 5 * 3);
    assert_eq!(freed(&["Shop.RECENT"]), 0);
    assert_eq!(freed(&["Shop.RECENT", "Shop.OPEN"]), list);
    assert_eq!(freed(&["Shop.BY_CUSTOMER"]), map);
    assert_eq!(freed(&["Shop.BY_CUSTOMER", "Order.customer"]), map + 5 * 2);
    // The class of the arrays is no root, so it goes with the last of them.
    let all = freed(&["Shop.BY_CUSTOMER", "Shop.RECENT", "Shop.OPEN"]);
    assert_eq!(all, list + map + orders_with_strings + 1);
}

#[test]
fn threads_are_grouped_by_their_stacks_and_names() {
    let mut heap = Model::default();
    for (name, method, bytes) in [
        ("worker-1", "shop.Worker.take", 100),
        ("worker-22", "shop.Worker.take", 5000),
        ("worker-3", "shop.Worker.send", 2000),
        ("timer-1", "shop.Worker.take", 10),
    ] {
        let local = heap.bytes(&vec![0; bytes]);
        heap.thread(name, &[(method, &[local]), ("shop.Worker.run", &[])]);
    }
    let threads = ask(heap, false, ThreadsQuestion {}, Window::ALL);
    let row = |it: &Value| {
        json!([it["count"], it["name"], it["example"]["name"], it["frames"][0]["function"]])
    };
    let groups: Vec<_> = threads["groups"].as_array().unwrap().iter().map(row).collect();
    let expected = [
        json!([2, "worker-#", "worker-22", "shop.Worker.take"]),
        json!([1, "worker-3", "worker-3", "shop.Worker.send"]),
        json!([1, "timer-1", "timer-1", "shop.Worker.take"]),
    ];
    assert_eq!(groups, expected);
}
