//! The packages that are known to belong to the JDK, to a library or to a launcher.

const JDK: &str =
    "java javax jdk sun com.sun org.w3c org.xml org.ietf com.oracle org.graalvm tenure";

const LIBRARIES: &str = "akka brave ch.qos clojure com.alibaba com.amazonaws com.azure com.ctc \
    com.datastax com.esotericsoftware com.fasterxml com.github.benmanes com.google com.hazelcast \
    com.ibm com.intellij com.lmax com.microsoft com.mongodb com.mysql com.netflix com.newrelic \
    com.rabbitmq com.squareup com.thoughtworks com.typesafe com.zaxxer datadog feign groovy \
    groovyjarjarantlr4 groovyjarjarasm io.dropwizard io.github.resilience4j io.grpc io.helidon \
    io.javalin io.ktor io.lettuce io.micrometer io.micronaut io.netty io.opentelemetry \
    io.prometheus io.quarkus io.reactivex io.smallrye io.swagger io.undertow io.vertx it.unimi \
    jakarta javassist junit kotlin kotlinx liquibase net.bytebuddy net.sf okhttp3 okio oracle \
    org.HdrHistogram org.LatencyUtils org.antlr org.aopalliance org.apache org.aspectj \
    org.bouncycastle org.bson org.codehaus org.eclipse org.ehcache org.elasticsearch org.flywaydb \
    org.glassfish org.gradle org.h2 org.hibernate org.hsqldb org.jboss org.jctools org.jetbrains \
    org.joda org.jooq org.json org.junit org.mariadb org.mockito org.mybatis org.objectweb \
    org.osgi org.postgresql org.quartz org.reactivestreams org.slf4j org.springframework \
    org.sqlite org.thymeleaf org.wildfly org.xnio org.yaml picocli reactor redis.clients \
    retrofit2 scala software.amazon tools.jackson";

/// Their main classes start another program, which is the application.
const LAUNCHERS: &str = "clojure com.intellij groovy io.ktor io.quarkus io.vertx junit \
    org.apache.camel.main org.apache.catalina org.apache.felix org.apache.karaf org.apache.maven \
    org.codehaus org.eclipse.equinox org.eclipse.jetty org.glassfish org.gradle org.jboss \
    org.jetbrains org.junit org.springframework scala worker.org.gradle";

/// Many unrelated projects share these, so the part after them names the project.
const SHARED_PREFIXES: &str = "au.com br.com cn.com com.github com.gitlab com.google io.github \
    jp.co net.sf nz.co org.apache org.eclipse uk.ac uk.co uk.gov uk.org za.co";

/// Whether a class or a package is this package, or lies in it.
pub fn is_inside(name: &str, package: &str) -> bool {
    let rest = name.strip_prefix(package).filter(|_| !package.is_empty());
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '$']))
}

fn is_in_any(class: &str, packages: &str) -> bool {
    packages.split(' ').any(|package| is_inside(class, package))
}

pub fn is_jdk(class: &str) -> bool {
    is_in_any(class, JDK)
}

pub fn is_library(class: &str) -> bool {
    is_in_any(class, LIBRARIES)
}

pub fn is_launcher(class: &str) -> bool {
    is_in_any(class, LAUNCHERS)
}

/// The part of a class's package that names its maker: `com.example` of `com.example.shop.Cart`.
pub fn root_package(class: &str) -> &str {
    let package = class.rsplit_once('.').map_or("", |(package, _)| package);
    let is_domain = package.split('.').next().is_some_and(|first| first.len() <= 3);
    let parts = if is_in_any(package, SHARED_PREFIXES) { 3 } else { 1 + usize::from(is_domain) };
    package.match_indices('.').nth(parts - 1).map_or(package, |(end, _)| &package[..end])
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_root_package_names_the_maker() {
        for (class, root) in [
            ("com.example.shop.Cart", "com.example"),
            ("uk.co.example.shop.Cart", "uk.co.example"),
            ("org.apache.cassandra.service.Daemon", "org.apache.cassandra"),
            ("billing.core.Main", "billing"),
            ("com.Main", "com"),
            ("Main$1", ""),
        ] {
            assert_eq!(super::root_package(class), root);
        }
    }
}
