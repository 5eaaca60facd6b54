//! The JDK's value classes, written as their own `toString` would, or nearly.

use std::net::{Ipv4Addr, Ipv6Addr};

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveTime, SecondsFormat};
use num_bigint::{BigInt, Sign};
use tenure_heap::{Instance, Object};

use crate::Inspector;

/// A larger number is no amount or id, and takes long to turn into digits.
const MAX_MAGNITUDE_WORDS: usize = 256;
const MAX_SCALE: u64 = 400;

type Reader = fn(&Inspector, &Instance, usize) -> Option<String>;

fn reader(class: &str) -> Option<Reader> {
    Some(match class {
        "java.util.UUID" => |_, it, _| uuid(it),
        "java.math.BigInteger" => |inspector, it, _| Some(integer(inspector, it)?.to_string()),
        "java.math.BigDecimal" => |inspector, it, _| decimal(inspector, it),
        "java.util.Date" | "java.sql.Date" | "java.sql.Time" | "java.sql.Timestamp" => {
            |inspector, it, _| legacy_date(inspector, it)
        }
        "java.time.Instant" => |_, it, _| instant(it.integer("seconds")?, it.integer("nanos")?),
        "java.time.LocalDate" => |_, it, _| date(it),
        "java.time.LocalTime" => |_, it, _| time(it),
        "java.time.LocalDateTime" => |inspector, it, _| {
            let part = |name| inspector.heap.instance(it.object(name)?);
            Some(format!("{}T{}", date(&part("date")?)?, time(&part("time")?)?))
        },
        "java.time.OffsetDateTime" | "java.time.ZonedDateTime" => |inspector, it, _| {
            let seconds = inspector.heap.instance(it.object("offset")?)?.integer("totalSeconds")?;
            let offset = FixedOffset::east_opt(seconds.try_into().ok()?)?;
            let local =
                inspector.formatted_as(it.object("dateTime")?, "java.time.LocalDateTime")?;
            Some(format!("{local}{offset}"))
        },
        "java.time.Duration" => |_, it, _| {
            let nanos = it.integer("nanos")?.try_into().ok()?;
            Some(chrono::TimeDelta::new(it.integer("seconds")?, nanos)?.to_string())
        },
        "java.net.URI" => uri,
        "java.net.URL" => url,
        "java.io.File" => |inspector, it, most| inspector.text_in(it, "path", most),
        "sun.nio.fs.UnixPath" | "sun.nio.fs.WindowsPath" => {
            |inspector, it, most| inspector.text_in(it, "path", most)
        }
        "java.net.Inet4Address" => |inspector, it, _| {
            let holder = inspector.heap.instance(it.object("holder")?)?;
            Some(Ipv4Addr::from(holder.integer("address")? as u32).to_string())
        },
        "java.net.Inet6Address" => |inspector, it, _| {
            let array =
                inspector.heap.array(inspector.field(it.object("holder6")?, "ipaddress")?)?;
            Some(Ipv6Addr::from(<[u8; 16]>::try_from(array.bytes(0..16)).ok()?).to_string())
        },
        "java.net.InetSocketAddress" => socket_address,
        _ => return None,
    })
}

impl Inspector<'_> {
    /// Unfiltered. A redacted dump has zeros in these objects, which would read as real values.
    pub(crate) fn formatted(&self, object: Object, most_chars: usize) -> Option<String> {
        let reader = reader(&self.class(object).name)?;
        (!self.heap.census().facts.redacted).then_some(())?;
        reader(self, &self.heap.instance(object)?, most_chars)
    }

    /// The class is checked, since a damaged heap could lead from a value back to itself.
    fn formatted_as(&self, part: Object, class: &str) -> Option<String> {
        let is_expected = self.heap.classes().extends(self.heap.class_of(part), class);
        is_expected.then(|| self.formatted(part, usize::MAX))?
    }

    fn text_in(&self, instance: &Instance, field: &str, most_chars: usize) -> Option<String> {
        self.unfiltered_text(instance.object(field)?, most_chars)
    }
}

fn uuid(it: &Instance) -> Option<String> {
    let hex = format!("{:016x}{:016x}", it.integer("mostSigBits")?, it.integer("leastSigBits")?);
    Some([0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &hex[part]).join("-"))
}

fn integer(inspector: &Inspector, it: &Instance) -> Option<BigInt> {
    let words = inspector.heap.array(it.object("mag")?)?;
    (words.length as usize <= MAX_MAGNITUDE_WORDS).then_some(())?;
    let sign = if it.integer("signum")? < 0 { Sign::Minus } else { Sign::Plus };
    Some(BigInt::from_bytes_be(sign, &words.bytes(0..MAX_MAGNITUDE_WORDS)))
}

fn decimal(inspector: &Inspector, it: &Instance) -> Option<String> {
    let unscaled = match it.integer("intCompact")? {
        i64::MIN => integer(inspector, &inspector.heap.instance(it.object("intVal")?)?)?,
        compact => compact.into(),
    };
    let sign = if unscaled.sign() == Sign::Minus { "-" } else { "" };
    Some(match it.integer("scale")? {
        0 => unscaled.to_string(),
        scale if scale < 0 || scale.unsigned_abs() > MAX_SCALE => {
            format!("{unscaled}E{:+}", -i128::from(scale))
        }
        scale => {
            let digits = format!("{:0>1$}", unscaled.magnitude().to_string(), scale as usize + 1);
            let (whole, fraction) = digits.split_at(digits.len() - scale as usize);
            format!("{sign}{whole}.{fraction}")
        }
    })
}

/// A setter changes only the calendar, which is not read, until a getter brings the time up to date.
fn legacy_date(inspector: &Inspector, it: &Instance) -> Option<String> {
    let calendar = it.object("cdate").and_then(|calendar| inspector.heap.instance(calendar));
    let is_current = calendar.is_none_or(|calendar| calendar.integer("normalized") == Some(1));
    let millis = it.integer("fastTime").filter(|_| is_current)?;
    let nanos = it.integer("nanos").unwrap_or(millis.rem_euclid(1000) * 1_000_000);
    instant(millis.div_euclid(1000), nanos)
}

fn instant(seconds: i64, nanos: i64) -> Option<String> {
    let time = DateTime::from_timestamp(seconds, nanos.try_into().ok()?)?;
    Some(time.to_rfc3339_opts(SecondsFormat::AutoSi, true))
}

fn date(it: &Instance) -> Option<String> {
    let part = |name| u32::try_from(it.integer(name)?).ok();
    let year = it.integer("year")?.try_into().ok()?;
    Some(NaiveDate::from_ymd_opt(year, part("month")?, part("day")?)?.to_string())
}

fn time(it: &Instance) -> Option<String> {
    let part = |name| u32::try_from(it.integer(name)?).ok();
    let (hour, minute) = (part("hour")?, part("minute")?);
    Some(NaiveTime::from_hms_nano_opt(hour, minute, part("second")?, part("nano")?)?.to_string())
}

/// One that was built from its parts has no string until it is asked for one.
fn uri(inspector: &Inspector, it: &Instance, most: usize) -> Option<String> {
    let part = |before, name, after| {
        inspector.text_in(it, name, most).map_or(String::new(), |it| format!("{before}{it}{after}"))
    };
    let from_parts = || {
        let (scheme, host) = (part("", "scheme", ":"), part("//", "authority", ""));
        let rest = [part("", "path", ""), part("?", "query", ""), part("#", "fragment", "")];
        format!("{scheme}{host}{}", rest.concat())
    };
    Some(inspector.text_in(it, "string", most).unwrap_or_else(from_parts))
}

fn url(inspector: &Inspector, it: &Instance, most: usize) -> Option<String> {
    let part = |name| inspector.text_in(it, name, most);
    let host = part("authority").filter(|it| !it.is_empty()).map(|it| format!("//{it}"));
    let anchor = part("ref").map(|it| format!("#{it}"));
    let rest = [host, part("file"), anchor].map(Option::unwrap_or_default);
    Some(format!("{}:{}", part("protocol")?, rest.concat()))
}

fn socket_address(inspector: &Inspector, it: &Instance, most: usize) -> Option<String> {
    let holder = inspector.heap.instance(it.object("holder")?)?;
    let address = || {
        let text = inspector.formatted_as(holder.object("addr")?, "java.net.InetAddress")?;
        Some(if text.contains(':') { format!("[{text}]") } else { text })
    };
    let host = inspector.text_in(&holder, "hostname", most).or_else(address)?;
    Some(format!("{host}:{}", holder.integer("port")?))
}
