//! Which code is the application's own, and not the JDK's or a library's.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tenure_heap::{Class, ClassKind, Frame, Id, Object};

use crate::{Inspector, names};
use tenure_profile::packages::{is_inside, is_jdk, is_launcher, is_library, root_package};

const MAX_LOCATION_CHARS: usize = 4096;

#[derive(Clone, Debug, Default)]
pub struct Application {
    /// Sorted. The empty name is the default package.
    packages: Vec<String>,
}

impl Application {
    /// `com.example`, `com.example.` and `com.example.*` mean the same.
    pub fn of_packages(packages: impl IntoIterator<Item = impl AsRef<str>>) -> Application {
        let plain = |name: &str| name.trim().trim_end_matches(['.', '*']).replace('/', ".");
        let names: BTreeSet<_> = packages.into_iter().map(|name| plain(name.as_ref())).collect();
        let is_covered = |name: &&String| names.iter().any(|it| it != *name && is_inside(name, it));
        Application { packages: names.iter().filter(|name| !is_covered(name)).cloned().collect() }
    }

    /// All that is neither the JDK's nor a known library's, where there is no heap to tell more.
    pub fn among<'a>(classes: impl IntoIterator<Item = &'a str>) -> Application {
        let is_own = |class: &&str| !class.ends_with("[]") && !is_jdk(class) && !is_library(class);
        Application::of_packages(classes.into_iter().filter(is_own).map(root_package))
    }

    pub fn packages(&self) -> &[String] {
        &self.packages
    }

    pub fn has_class(&self, class: &str) -> bool {
        self.packages.iter().any(|package| match package.as_str() {
            "" => !class.contains('.') && !class.ends_with("[]"),
            package => is_inside(class, package),
        })
    }

    /// The generated method of a lambda's class only passes the call on.
    pub fn has_frame(&self, frame: &Frame) -> bool {
        let class = names::package(&frame.function);
        self.has_class(class) && !class.contains("$$")
    }
}

impl Inspector<'_> {
    pub fn application(&self) -> &Application {
        self.settings.application.get_or_init(|| self.find_application())
    }

    fn find_application(&self) -> Application {
        let classes = self.heap.classes().iter().map(|(_, class)| class);
        let classes: Vec<_> =
            classes.filter(|it| it.kind == ClassKind::Instance && !is_jdk(&it.name)).collect();
        let main = self.main_class().filter(|&name| !is_jdk(name) && !is_launcher(name));
        let mut is_own_domain = FxHashMap::default();
        let is_own = |class: &&&Class| {
            let domain = class.static_value("<protection_domain>").and_then(|it| it.as_id());
            let is_own =
                || domain.and_then(|it| self.location(it)).is_some_and(|it| is_own_location(&it));
            *is_own_domain.entry(domain).or_insert_with(is_own) && !is_library(&class.name)
        };
        // Of the main class's jar only its own package counts, since libraries may be shaded into it.
        let found: Vec<_> =
            classes.iter().filter(is_own).map(|it| it.name.as_str()).chain(main).collect();
        if found.is_empty() {
            return Application::among(classes.iter().map(|it| it.name.as_str()));
        }
        Application::of_packages(found.into_iter().map(root_package))
    }

    /// The launcher remembers it. Else it is at the bottom of a stack, if `main` has not returned.
    fn main_class(&self) -> Option<&str> {
        let heap = self.heap;
        let launched = self.system_static("sun.launcher.LauncherHelper", "appClass");
        let launched = launched.and_then(|it| heap.as_class(it)).map(|it| &heap.classes()[it]);
        let running = || {
            let mut outermost = heap.threads().iter().filter_map(|it| heap.frames(it).last());
            outermost.find_map(|frame| frame.function.strip_suffix(".main"))
        };
        launched.map(|class: &Class| class.name.as_str()).or_else(running)
    }

    /// The URL that the classes of a protection domain were loaded from.
    fn location(&self, domain: Id) -> Option<String> {
        let url: Object =
            self.field(self.field(self.heap.find(domain)?, "codesource")?, "location")?;
        self.formatted(url, MAX_LOCATION_CHARS)
    }
}

/// The classes of a fat jar or a war, or a folder on the class path.
fn is_own_location(url: &str) -> bool {
    ["BOOT-INF/classes", "WEB-INF/classes"].iter().any(|folder| url.contains(folder))
        || (url.starts_with("file:") && url.ends_with('/') && !url.contains('!'))
}
