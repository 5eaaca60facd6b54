//! The options of `-agentpath`.

use std::str::FromStr;

use tenure_recording::Settings;

use crate::Result;

/// What follows the `=` of `-agentpath`.
#[derive(Default)]
pub struct Options {
    /// Record into this file from the start.
    pub file: Option<String>,
    /// Take a first request from the command line that listens here.
    pub connect: Option<String>,
    pub settings: Settings,
}

impl FromStr for Options {
    type Err = Box<dyn std::error::Error + Send + Sync>;

    fn from_str(text: &str) -> Result<Options> {
        let mut options = Options::default();
        // It is a path that we did not choose, which may hold commas.
        if let Some(socket) = text.strip_prefix("connect=") {
            return Ok(Options { connect: Some(socket.to_owned()), ..options });
        }
        for option in text.split(',').filter(|option| !option.is_empty()) {
            match option.strip_prefix("file=") {
                Some(file) => {
                    options.file = Some(file.replace("%p", &std::process::id().to_string()));
                }
                None => options.settings.set(option).map_err(|error| {
                    format!(
                        "{error}; there are file=FILE.tenure, event=alloc+nativemem+jni, interval=SIZE, live and no-cstack"
                    )
                })?,
            }
        }
        match &options.file {
            Some(file) if !file.ends_with(".tenure") => {
                Err("the agent writes only .tenure files; `tenure export` converts them".into())
            }
            None if !text.is_empty() => Err("the agent's options need file=FILE.tenure".into()),
            _ => Ok(options),
        }
    }
}
