//! What the user means by an id, a class name or `Class.staticField`.

use tenure_heap::{Class, ClassIndex, Id, Object, Type};

use crate::Inspector;

const MAX_SUGGESTIONS: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    #[error("{0} is not an id: {1}")]
    BadId(String, &'static str),
    #[error("this dump has no object {0}; ids change from one dump to the next")]
    NoObject(Id),
    #[error("this dump has no class or static field named {name}; {}", suggest(similar))]
    NoClass { name: String, similar: Vec<String> },
    #[error(
        "the static field {0} holds no object: it is null or a primitive; `tenure show` on its class prints the value"
    )]
    EmptyField(String),
    #[error("this dump has no reference field named {name}; {}", suggest(similar))]
    NoField { name: String, similar: Vec<String> },
}

fn suggest(similar: &[String]) -> String {
    match similar {
        [] => "`tenure histo` lists the classes".to_owned(),
        _ => format!("did you mean {}?", similar.join(", ")),
    }
}

pub(crate) enum Target {
    Object(Object),
    /// The reachable instances of these classes, of which there are some.
    Instances(Vec<ClassIndex>),
}

impl Inspector<'_> {
    pub(crate) fn target(&self, text: &str) -> Result<Target, TargetError> {
        let text = text.trim();
        if text.starts_with("0x") || text.starts_with("0X") {
            let id = text.parse().map_err(|why| TargetError::BadId(text.to_owned(), why))?;
            return self.heap.find(id).map(Target::Object).ok_or(TargetError::NoObject(id));
        }
        if let Some(&class) = text
            .strip_prefix("class ")
            .map(|name| self.classes_called(name))
            .unwrap_or_default()
            .first()
        {
            return Ok(Target::Object(self.heap.class_object(class)));
        }
        let classes = self.classes_called(text);
        if classes.iter().any(|&class| self.heap.class_use(class).live.count > 0) {
            return Ok(Target::Instances(classes));
        }
        if let Some(&class) = classes.first() {
            return Ok(Target::Object(
                self.heap
                    .unreachable_instance(&classes)
                    .unwrap_or_else(|| self.heap.class_object(class)),
            ));
        }
        let (class, field) = text.rsplit_once('.').unwrap_or((text, ""));
        let classes = self.classes_called(class);
        let value_in =
            |&class| self.heap.classes().lineage(class).find_map(|class| class.static_value(field));
        let values: Vec<_> = classes.iter().filter_map(value_in).collect();
        match self.heap.largest(values.iter().filter_map(|value| self.heap.find(value.as_id()?)), 1)
            [..]
        {
            [object] => Ok(Target::Object(object)),
            _ if !values.is_empty() => Err(TargetError::EmptyField(text.to_owned())),
            _ => Err(TargetError::NoClass {
                name: text.to_owned(),
                similar: self.similar(text, classes.first()),
            }),
        }
    }

    /// The largest object that the user may mean.
    pub fn object(&self, text: &str) -> Result<Object, TargetError> {
        Ok(match self.target(text)? {
            Target::Object(object) => object,
            Target::Instances(classes) => self.heap.largest_instances(&classes, 1)[0],
        })
    }

    /// The reference field that `Class.field` names, with the id of each class that declares it.
    pub(crate) fn declared_fields<'t>(
        &self,
        text: &'t str,
    ) -> Result<Vec<(Id, &'t str)>, TargetError> {
        let (all, text) = (self.heap.classes(), text.trim());
        let (class, field) = text.rsplit_once('.').unwrap_or((text, ""));
        let references = |class: &Class| {
            let fields = class.fields.iter().filter(|it| it.ty == Type::Object).map(|it| &it.name);
            let statics = class.statics.iter().filter(|(_, value)| value.ty == Type::Object);
            let names = fields.chain(statics.map(|(name, _)| name));
            names.filter(|name| !name.starts_with('<')).cloned().collect::<Vec<_>>()
        };
        let classes = self.classes_called(class);
        let declarer = |&it| all.lineage(it).find(|it| references(it).iter().any(|it| it == field));
        let found: Vec<_> = classes.iter().filter_map(declarer).map(|it| (it.id, field)).collect();
        if !found.is_empty() {
            return Ok(found);
        }
        let similar = match classes.first().map(|&class| &all[class]) {
            Some(class) => {
                let names = references(class).into_iter().take(MAX_SUGGESTIONS);
                names.map(|field| format!("{}.{field}", class.name)).collect()
            }
            None => self.similar(class, None),
        };
        Err(TargetError::NoField { name: text.to_owned(), similar })
    }

    /// By its full name, or without its package if only one class is called so.
    fn classes_called(&self, name: &str) -> Vec<ClassIndex> {
        let classes = self.heap.classes();
        let exact: Vec<_> = classes.named(name).collect();
        let short = classes.iter().filter(|(_, class)| {
            class.name.strip_suffix(name).is_some_and(|package| package.ends_with(['.', '$']))
        });
        let mut short: Vec<_> = short.map(|(index, _)| index).collect();
        // A top-level class is meant before a nested one, and the application's before any other.
        let is_top_level = |class: &str| class[..class.len() - name.len()].ends_with('.');
        let is_own = |class: &str| self.application().has_class(class);
        for is_preferred in [&is_top_level as &dyn Fn(&str) -> bool, &is_own] {
            if short.len() > 1 && short.iter().any(|&it| is_preferred(&classes[it].name)) {
                short.retain(|&it| is_preferred(&classes[it].name));
            }
        }
        if exact.is_empty()
            && short.iter().all(|&class| classes[class].name == classes[short[0]].name)
        {
            short
        } else {
            exact
        }
    }

    fn similar(&self, text: &str, class: Option<&ClassIndex>) -> Vec<String> {
        let mut names: Vec<String> = match class.map(|&class| &self.heap.classes()[class]) {
            Some(class) => {
                let references = class
                    .statics
                    .iter()
                    .filter(|(name, value)| value.as_id().is_some() && !name.starts_with('<'));
                references.map(|(field, _)| format!("{}.{field}", class.name)).collect()
            }
            None => {
                let word = text.rsplit(['.', '$', '/']).next().unwrap_or(text).to_lowercase();
                let names = self.heap.classes().iter().map(|(_, class)| &class.name);
                names
                    .filter(|name| !word.is_empty() && name.to_lowercase().contains(&word))
                    .cloned()
                    .collect()
            }
        };
        names.sort_by(|one, other| (one.len(), one).cmp(&(other.len(), other)));
        names.dedup();
        names.truncate(MAX_SUGGESTIONS);
        names
    }
}
