//! The system properties and the flags of the JVM that was dumped.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Inspector, Item, Question, TargetError, Window};

const MAX_CHARS: usize = 100_000;

#[derive(Deserialize)]
pub struct PropertiesQuestion {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Properties {
    /// Null if the dump does not tell. One by tenure has the `-X` options. Any other has all arguments, if the
    /// program ever asked its `RuntimeMXBean` for them.
    pub flags: Option<Vec<String>>,
    /// By name.
    pub properties: Vec<Property>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Property {
    pub name: String,
    pub value: String,
}

impl Question for PropertiesQuestion {
    type Answer = Properties;

    fn answer(&self, inspector: &Inspector, _: Window) -> Result<Properties, TargetError> {
        let (heap, facts) = (inspector.heap, &inspector.heap.census().facts);
        inspector.require_values()?;
        let text = |item: Item| inspector.text(item.object()?, MAX_CHARS);
        let entries = inspector
            .system_static("java.lang.System", "props")
            .into_iter()
            .flat_map(|it| inspector.entries(it));
        let mut properties: Vec<_> = entries
            .filter_map(|it| Some(Property { name: text(it.key)?, value: text(it.value)? }))
            .collect();
        properties.sort();
        let asked = || {
            let beans = heap.instances(
                &heap.classes().named("sun.management.VMManagementImpl").collect::<Vec<_>>(),
            );
            let arguments = beans.into_iter().find_map(|bean| inspector.field(bean, "vmArgs"))?;
            Some(inspector.entries(arguments).filter_map(|it| text(it.value)).collect())
        };
        Ok(Properties { flags: facts.jvm_flags.clone().or_else(asked), properties })
    }
}
