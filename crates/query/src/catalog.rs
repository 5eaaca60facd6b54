//! The small tables: classes, roots and threads.

use tenure_analysis::Inspector;
use tenure_heap::{Class, ClassIndex};

use crate::Value;
use crate::table::Kind::{Id, Name, Number};
use crate::table::{Listed, ListedRows};

pub const TABLES: [Listed; 3] = [
    Listed {
        name: "classes",
        columns: &[
            ("id", Id),
            ("name", Name),
            ("superclass", Name),
            ("loader", Name),
            ("count", Number),
            ("shallow", Number),
            ("retained", Number),
        ],
        rows: classes,
    },
    Listed {
        name: "roots",
        columns: &[("id", Id), ("kind", Name), ("thread", Name), ("frame", Name)],
        rows: roots,
    },
    Listed {
        name: "threads",
        columns: &[("id", Id), ("name", Name), ("retained", Number), ("frame", Name)],
        rows: threads,
    },
];

fn classes<'a>(inspector: &'a Inspector) -> ListedRows<'a> {
    let (heap, classes) = (inspector.heap, inspector.heap.classes());
    let row = move |(index, class): (ClassIndex, &Class)| {
        let used = heap.class_use(index);
        vec![
            class.id.into(),
            class.name.as_str().into(),
            class.superclass.map(|superclass| classes[superclass].name.as_str()).into(),
            class.loader.into(),
            used.live.count.into(),
            used.live.bytes.into(),
            used.retained.into(),
        ]
    };
    Box::new(classes.iter().map(row))
}

fn roots<'a>(inspector: &'a Inspector) -> ListedRows<'a> {
    let heap = inspector.heap;
    let global = heap.roots().map(|(object, kind)| {
        vec![heap.id(object).into(), Value::word(kind), Value::Null, Value::Null]
    });
    let locals = heap.threads().iter().flat_map(|thread| {
        let known = thread.locals.iter().filter(|(_, id, _)| heap.find(*id).is_some());
        known.map(|&(kind, id, frame)| {
            let frame = frame.and_then(|frame| heap.frames(thread).nth(frame as usize));
            let function = frame.map(|frame| frame.function.as_str());
            vec![id.into(), Value::word(kind), thread.id.into(), function.into()]
        })
    });
    Box::new(global.chain(locals))
}

fn threads<'a>(inspector: &'a Inspector) -> ListedRows<'a> {
    let heap = inspector.heap;
    let rows = heap.threads().iter().filter_map(|thread| {
        let object = heap.find(thread.id)?;
        Some(vec![
            thread.id.into(),
            inspector.value_of(object, usize::MAX).into(),
            heap.retained(object).into(),
            heap.frames(thread).next().map(|frame| frame.function.as_str()).into(),
        ])
    });
    Box::new(rows)
}
