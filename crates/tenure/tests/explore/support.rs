use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::Value;
use tenure_testkit::{Jdk, json_of, stdout_of, workspace_root};

pub use crate::served::Served;

pub const SECRET: &str = "hunter2";
pub const MARKUP: &str = "<img src=x onerror=alert(1)>";

/// A folder with before.hprof, after.hprof, shop.tenure and gc.log.
pub struct Shop {
    pub folder: PathBuf,
}

pub fn shop() -> Option<&'static Shop> {
    static SHOP: OnceLock<Option<Shop>> = OnceLock::new();
    SHOP.get_or_init(|| Some(Shop::run(&Jdk::get(17)?))).as_ref()
}

impl Shop {
    fn run(jdk: &Jdk) -> Shop {
        let shop = Shop { folder: Path::new(env!("CARGO_TARGET_TMPDIR")).join("explore") };
        let _ = std::fs::remove_dir_all(&shop.folder);
        std::fs::create_dir_all(&shop.folder).unwrap();
        let options = ["-Xmx64m", "-Xmn2m", "-XX:+UseSerialGC", "-Xlog:gc*:file=gc.log"];
        let java = jdk.java("explorer/Shop.java", &options, &[]);
        let mut record = shop.tenure(&["record", "-i", "32k", "-o", "shop.tenure", "--"]);
        stdout_of(record.arg(java.get_program()).args(java.get_args()));
        shop.json(&["top", "after.hprof"]);
        shop
    }

    pub fn tenure(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(tenure_testkit::under_test(env!("CARGO_BIN_EXE_tenure")));
        command.current_dir(&self.folder).env("TENURE_CACHE_DIR", self.folder.join("cache"));
        command.args(arguments);
        command
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        json_of(self.tenure(arguments).arg("--json"))
    }

    pub fn rows(&self, sql: &str) -> Value {
        self.json(&["query", "after.hprof", sql])["rows"].take()
    }

    /// The message of a command that must fail.
    pub fn refusal(&self, arguments: &[&str]) -> String {
        let output = self.tenure(arguments).output().unwrap();
        assert!(matches!(output.status.code(), Some(1 | 2)), "{arguments:?}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    pub fn serve(&self, arguments: &[&str]) -> Served {
        Served::start(self.tenure(&["serve", "--port", "0"]).args(arguments))
    }
}

/// The code blocks of one language in docs/query.md.
pub fn documented(language: &str) -> Vec<String> {
    let page = std::fs::read_to_string(workspace_root().join("docs/query.md")).unwrap();
    let blocks = page.split("```").filter_map(|block| block.strip_prefix(language));
    blocks.map(|block| block.trim().to_owned()).collect()
}
