//! A bucket's client, from the `AWS_*` variables and Hadoop's `fs.s3a.*` keys, which win.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::{Certificate, ClientConfigKey, ClientOptions, RetryConfig};

use crate::store::{HadoopConfig, variable};
use crate::{Error, Result};

const GIVE_KEYS: &str = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or fs.s3a.access.key and fs.s3a.secret.key";

pub fn client(bucket: &str, config: &HadoopConfig) -> Result<AmazonS3> {
    let setting = |name: &str| config.first(&[&format!("fs.s3a.bucket.{bucket}.{name}"), &format!("fs.s3a.{name}")]);
    let is = |name: &str, value: &str| setting(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
    if !bucket.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c)) {
        return Err(Error::new(format!("no bucket has a name such as {bucket:?}")).help("check the path"));
    }
    let mut builder = AmazonS3Builder::new()
        .with_client_options(trusting(variable("AWS_CA_BUNDLE"))?)
        .with_bucket_name(bucket)
        .with_config(Key::Client(ClientConfigKey::Timeout), "300s")
        .with_retry(RetryConfig { max_retries: 5, retry_timeout: Duration::from_secs(60), ..RetryConfig::default() });
    // A session's token must not go with another's keys.
    let has_own_keys = setting("access.key").is_some();
    for (name, value) in
        env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
    {
        match name.to_ascii_lowercase().parse() {
            Ok(Key::Bucket) => {}
            Ok(Key::Token) if has_own_keys => {}
            Ok(key) if name.starts_with("AWS_") && !value.is_empty() => builder = builder.with_config(key, value),
            _ => {}
        }
    }
    let encryption = setting("encryption.algorithm").or(setting("server-side-encryption-algorithm"));
    let encryption = encryption.map(|algorithm| match algorithm.to_uppercase().as_str() {
        "AES256" => Ok("AES256".to_owned()),
        "SSE-KMS" => Ok("aws:kms".to_owned()),
        "DSSE-KMS" => Ok("aws:kms:dsse".to_owned()),
        _ => Err(Error::new(format!("sqarrow cannot encrypt objects by {algorithm}")).help("use AES256 or SSE-KMS")),
    });
    let scheme = if is("connection.ssl.enabled", "false") { "http" } else { "https" };
    let endpoint =
        setting("endpoint").map(|host| if host.contains("://") { host } else { format!("{scheme}://{host}") });
    for (key, value) in [
        ("access_key_id", setting("access.key")),
        ("secret_access_key", setting("secret.key")),
        ("session_token", setting("session.token")),
        ("region", setting("endpoint.region")),
        ("aws_endpoint_url_s3", endpoint),
        ("server_side_encryption", encryption.transpose()?),
        ("sse_kms_key_id", setting("encryption.key").or(setting("server-side-encryption.key"))),
    ] {
        if let (Ok(key), Some(value)) = (key.parse(), value) {
            builder = builder.with_config(key, value);
        }
    }
    if setting("assumed.role.arn").is_some() {
        return Err(Error::new("sqarrow cannot assume the role in fs.s3a.assumed.role.arn").help(GIVE_KEYS));
    }
    let endpoint = builder.get_config_value(&Key::S3Endpoint).or(builder.get_config_value(&Key::Endpoint));
    // The library panics on what it cannot put in a request.
    let is_plain = |url: url::Url| {
        ["http", "https"].contains(&url.scheme()) && url.username().is_empty() && url.password().is_none()
    };
    if endpoint.as_ref().is_some_and(|url| !is_one_word(url) || !url::Url::parse(url).is_ok_and(is_plain)) {
        return Err(Error::new("the S3 endpoint is not a plain URL").help("write it as https://HOST:PORT"));
    }
    for key in [Key::AccessKeyId, Key::Token, Key::Region, Key::DefaultRegion] {
        if builder.get_config_value(&key).is_some_and(|value| !is_one_word(&value)) {
            return Err(Error::new(format!(
                "{} holds a space, a line break or a character outside ASCII",
                key.as_ref().to_uppercase()
            ))
            .help("correct it; a file that it came from may end with a line break"));
        }
    }
    check_credentials(&builder, endpoint.as_deref())?;
    let builder = builder.with_allow_http(endpoint.is_some_and(|url| url.starts_with("http://")));
    builder
        .build()
        .map_err(|error| Error::new(error.to_string()).help("check the AWS_* variables and the fs.s3a.* keys"))
}

fn is_one_word(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_graphic() && !"\"<>\\^`{|}".contains(c))
}

fn trusting(bundle: Option<PathBuf>) -> Result<ClientOptions> {
    let Some(path) = bundle else { return Ok(ClientOptions::new()) };
    let unreadable = |cause: &dyn std::fmt::Display| {
        Error::new(format!("cannot read {}: {cause}", path.display())).help("name a PEM file in AWS_CA_BUNDLE")
    };
    let pem = std::fs::read(&path).map_err(|error| unreadable(&error))?;
    let certificates = Certificate::from_pem_bundle(&pem).map_err(|error| unreadable(&error))?;
    Ok(certificates.into_iter().fold(ClientOptions::new(), ClientOptions::with_root_certificate))
}

/// With none, the library asks the cloud's metadata service. That is right only for AWS, and for no named profile.
fn check_credentials(builder: &AmazonS3Builder, endpoint: Option<&str>) -> Result<()> {
    let sources = [
        Key::AccessKeyId,
        Key::WebIdentityTokenFile,
        Key::ContainerCredentialsRelativeUri,
        Key::ContainerCredentialsFullUri,
    ];
    if sources.iter().any(|key| builder.get_config_value(key).is_some()) {
        return Ok(());
    }
    if env::var_os("AWS_PROFILE").is_some() {
        return Err(Error::new("sqarrow does not read the profile in AWS_PROFILE")
            .help("set its keys first, with `aws configure export-credentials --format env`"));
    }
    let is_off = env::var("AWS_EC2_METADATA_DISABLED").is_ok_and(|value| value.eq_ignore_ascii_case("true"));
    match is_off || endpoint.is_some_and(|url| !url.contains(".amazonaws.com")) {
        true => Err(Error::new("there are no keys for S3").help(GIVE_KEYS)),
        false => Ok(()),
    }
}
