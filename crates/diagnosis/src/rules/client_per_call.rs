//! A client, a pool or a mapper that is made for each call, though one would serve all.

use tenure_analysis::names::{simple, simple_member};
use tenure_words::count;

use super::{Evidence, Rule, Verdict};
use crate::growth::Holder;

const MIN_COPIES: u64 = 20;
/// What a thread runs, and the object that the application made to start it.
const MAKERS: [(&str, &str); 6] = [
    ("kafka.clients.producer.internals.Sender", "KafkaProducer"),
    ("java.util.concurrent.ThreadPoolExecutor", "thread pool"),
    ("java.util.concurrent.ForkJoinPool", "ForkJoinPool"),
    ("java.util.TimerThread", "Timer"),
    ("HttpClientImpl$SelectorManager", "HttpClient"),
    ("netty.channel.nio.NioEventLoop", "event loop"),
];
/// Their documentation says that they are thread-safe and costly to make.
const SHAREABLE: [&str; 9] = [
    "databind.ObjectMapper",
    "databind.json.JsonMapper",
    "gson.Gson",
    "okhttp3.OkHttpClient",
    "net.http.HttpClientFacade",
    "runtime.JAXBContextImpl",
    "web.client.RestTemplate",
    "javax.net.ssl.SSLContext",
    "kafka.clients.producer.KafkaProducer",
];

pub struct ClientPerCall;

impl Rule for ClientPerCall {
    fn name(&self) -> &'static str {
        "client_per_call"
    }

    fn examine(&self, evidence: &Evidence) -> Option<Verdict> {
        if let Holder::Threads(family) = evidence.pile.holder {
            let family = &evidence.diagnosis.families.all[family];
            let runs = family.runs.filter(|_| !family.is_virtual)?;
            let maker =
                MAKERS.iter().find(|(task, _)| runs.ends_with(task)).map(|&(_, maker)| maker);
            (maker.is_some() || family.frame.is_none()).then_some(())?;
            let maker = maker.map_or_else(|| simple(runs), str::to_owned);
            let (classes, threads) =
                (evidence.inspector.heap.classes(), family.threads.len() as u64);
            let each =
                evidence.contents.by_class.iter().filter(|(_, amount)| amount.count >= threads);
            let own = each
                .map(|&(class, _)| &classes[class].name)
                .find(|it| evidence.inspector.application().has_class(it));
            let own = own
                .map(|class| format!(" They keep the application's {}.", simple(class)))
                .unwrap_or_default();
            return Some(Verdict::new(
                format!(
                    "Each thread belongs to its own {maker}, so one is made again and again, and stays.{own}"
                ),
                "Make one and share it, or close each when its work is done.",
            ));
        }
        let is_shareable = |class: &str| SHAREABLE.iter().any(|it| class.ends_with(it));
        let field = evidence.suspect.by_field.iter().find(|it| is_shareable(&it.class))?;
        let copies = count(field.count.filter(|&count| count >= MIN_COPIES)?);
        let (path, class) = (simple_member(&field.path), simple(&field.class));
        Some(Verdict::new(
            format!("{path} has {copies} separate {class} objects, each with its own caches."),
            format!("One {class} can serve every thread: make it once, and share it."),
        ))
    }
}
