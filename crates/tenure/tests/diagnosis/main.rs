//! The diagnosis, on real JVMs with leaks planted in real libraries. The programs are in `fixtures/leaks`.

mod application;
mod general;
mod rules;
mod values;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use tenure_testkit::{Jdk, fixture, json_of, maven_class_path, stdout_of};

const CAFFEINE: &str = "com.github.ben-manes.caffeine:caffeine:3.1.8";
const GUAVA: &str = "com.google.guava:guava:33.3.1-jre";
const HSQLDB: &str = "org.hsqldb:hsqldb:2.7.3";
const SPRING_BOOT: &str = "org.springframework.boot:spring-boot-starter-web:3.3.5";
const VAVR: &str = "io.vavr:vavr:0.10.5";
const FIRST_SCREEN: usize = 40;

/// A compiled fixture.
struct Program {
    jdk: Jdk,
    folder: TempDir,
    name: &'static str,
    libraries: Vec<PathBuf>,
}

/// The folder in which a program has left `heap.hprof`.
struct Run {
    folder: TempDir,
    printed: String,
}

impl Program {
    fn new(name: &'static str, version: u32, libraries: &[&str]) -> Option<Program> {
        let (jdk, folder) = (Jdk::get(version)?, TempDir::new().unwrap());
        let program = Program { jdk, folder, name, libraries: maven_class_path(libraries)? };
        std::fs::create_dir(program.classes()).unwrap();
        let mut javac = program.jdk.tool("javac");
        javac.args(["-J-XX:TieredStopAtLevel=1", "-g", "-proc:none", "-d"]).arg(program.classes());
        let sources = [name, "Heap"].map(|name| fixture(&format!("leaks/{name}.java")));
        stdout_of(javac.arg("-cp").arg(program.class_path()).args(sources));
        Some(program)
    }

    fn classes(&self) -> PathBuf {
        self.folder.path().join("classes")
    }

    fn class_path(&self) -> OsString {
        std::env::join_paths([self.classes()].iter().chain(&self.libraries)).unwrap()
    }

    fn run(&self, argument: &str) -> Run {
        self.run_with(&[], argument)
    }

    fn run_with(&self, options: &[&str], argument: &str) -> Run {
        self.launch(|java| {
            java.args(options).arg("-cp").arg(self.class_path());
            java.args([&format!("com.example.{}", self.name), argument]);
        })
    }

    fn launch(&self, add_arguments: impl FnOnce(&mut Command)) -> Run {
        let (folder, mut java) = (TempDir::new().unwrap(), self.jdk.tool("java"));
        java.current_dir(&folder).args(["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmx128m"]);
        java.args(["-XX:+HeapDumpOnOutOfMemoryError", "-XX:HeapDumpPath=heap.hprof"]);
        java.args([
            "-XX:+ExitOnOutOfMemoryError",
            "-Dfile.encoding=UTF-8",
            "-Dstdout.encoding=UTF-8",
        ]);
        add_arguments(&mut java);
        let output = java.output().unwrap();
        assert!(folder.path().join("heap.hprof").exists(), "{output:?}");
        Run { folder, printed: String::from_utf8(output.stdout).unwrap() }
    }
}

impl Run {
    fn tenure(&self, arguments: &[&str]) -> Command {
        let mut tenure = Command::new(env!("CARGO_BIN_EXE_tenure"));
        tenure.current_dir(&self.folder).env("TENURE_CACHE_DIR", "cache").args(arguments);
        tenure
    }

    fn json(&self, arguments: &[&str]) -> Value {
        json_of(self.tenure(arguments).arg("--json"))
    }

    fn report(&self) -> Value {
        self.json(&["report", "heap.hprof"])
    }

    /// The only suspect, whose first screen has these words, and whose next commands all work.
    fn only_suspect(&self, headline: &str, screen: &[&str]) -> Value {
        assert_eq!(self.report()["suspects"].as_array().unwrap().len(), 1, "{:#}", self.report());
        self.first_suspect(headline, screen)
    }

    fn first_suspect(&self, headline: &str, screen: &[&str]) -> Value {
        let text = stdout_of(&mut self.tenure(&["report", "heap.hprof"]));
        let first = text.lines().find(|line| line.starts_with("1. ")).unwrap_or_default();
        assert!(first.contains(headline) && first.chars().count() <= 120, "{text}");
        for words in screen {
            let mut lines = text.lines().take(FIRST_SCREEN);
            assert!(lines.any(|line| line.contains(words)), "no {words} in\n{text}");
        }
        let report = self.report();
        for next in report["next"].as_array().unwrap() {
            let command = next.as_str().unwrap().split("    #").next().unwrap().replace('\'', "");
            let answer =
                stdout_of(&mut self.tenure(&command.split(' ').skip(1).collect::<Vec<_>>()));
            assert!(
                !answer.is_empty() && !answer.contains("would free 0 B"),
                "{command}: {answer}"
            );
        }
        report["suspects"][0].clone()
    }

    fn assert_healthy(&self) {
        let text = stdout_of(&mut self.tenure(&["report", "heap.hprof"]));
        assert!(text.contains("this heap looks healthy"), "{text}");
    }
}

fn rules(suspect: &Value) -> Vec<&str> {
    suspect["findings"].as_array().unwrap().iter().map(|it| it["rule"].as_str().unwrap()).collect()
}
