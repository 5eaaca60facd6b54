//! Inflated monitors: the form that a lock takes once threads compete for it or wait on it.

use tenure_vmstructs::{Address, Memory, Result, Tables};

use crate::Cursor;
use crate::vm::offsets;

/// From JDK 17 on, owners below this are markers: none, unknown, or being removed.
const FIRST_OWNER: u64 = 3;

offsets!(Layout {
    object: "ObjectMonitor::_object",
    owner: "ObjectMonitor::_owner",
    next: "ObjectMonitor::_next_om" | "ObjectMonitor::FreeNext",
});

enum List {
    Linked {
        head: Address,
    },
    /// Linked blocks, whose first monitor only holds the link.
    Blocks {
        head: Address,
        count: u64,
        size: u64,
    },
}

pub(crate) struct Monitors {
    layout: Layout,
    list: List,
}

impl Monitors {
    pub fn read(tables: &Tables) -> Result<Monitors> {
        let list = match tables.address("ObjectSynchronizer::gBlockList") {
            Ok(head) => List::Blocks {
                head,
                count: (tables.constant("ObjectSynchronizer::_BLOCKSIZE")? as u16).into(),
                size: tables
                    .size("PaddedObjectMonitor")
                    .or_else(|_| tables.size("ObjectMonitor"))?,
            },
            Err(_) => {
                let list = tables.address("ObjectSynchronizer::_in_use_list")?;
                List::Linked { head: list + tables.offset("MonitorList::_head")? }
            }
        };
        Ok(Monitors { layout: Layout::read(tables)?, list })
    }

    /// As many as can be read.
    pub fn all(&self, cursor: &Cursor) -> Vec<Address> {
        let reader = &cursor.reader;
        let linked = |head| {
            reader
                .list(reader.pointer(head).unwrap_or_default(), self.layout.next)
                .map_while(Result::ok)
        };
        match self.list {
            List::Linked { head } => linked(head).collect(),
            List::Blocks { head, count, size } => linked(head)
                .flat_map(|block| (1..count).map(move |index| block + index * size))
                .collect(),
        }
    }

    pub fn object(&self, cursor: &mut Cursor, monitor: Address) -> Option<Address> {
        let field = monitor.non_null()? + self.layout.object;
        let object = match self.list {
            List::Linked { .. } => cursor.handle(cursor.reader.pointer(field).ok()?),
            List::Blocks { .. } => cursor.handle(field),
        };
        cursor.is_plausible(object).then_some(object)
    }

    /// A `JavaThread`, an address on its stack, or from JDK 24 on a thread's id.
    pub fn owner(&self, cursor: &Cursor, monitor: Address) -> Option<u64> {
        cursor.reader.u64(monitor + self.layout.owner).ok().filter(|&owner| owner >= FIRST_OWNER)
    }
}
