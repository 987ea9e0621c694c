//! Which settings count as secrets. Every value here is made up.

use super::Redactor;
use super::known::{Reach, in_dotenv};

const ORDINARY: &str = "\
JWT_TOKEN_TYPE=Bearer
TOKEN_SIGNING_ALG=RS256
ACCESS_TOKEN_TTL=15m30s
REFRESH_TOKEN_COOKIE_PATH=/api/v1/refresh
CSRF_COOKIE_NAME=csrf_token_v2
COOKIE_DOMAIN=.shop.example.com
COOKIE_SAME_SITE=SameSite.Lax
AUTH_PROVIDER=keycloak22
AUTH_REDIRECT_URI=http://localhost:3000/auth/callback
OAUTH_TOKEN_URL=https://id.example.com/oauth2/v2.0/token
AUTH_SCOPES=read:user,repo:status
AUTH_ADMIN_EMAIL=ops@example.com
AUTH_SCHEME=OAuth2PasswordBearer
PASSWORD_HASHER=pbkdf2_sha256
PASSWORD_MIN_LENGTH=12
PASSWORD_RESET_TEMPLATE=emails/reset_password.html
SECRET_MANAGER_REGION=eu-central-1
SECRETS_BACKEND=hashicorp_vault
KEY_PREFIX=myapp_cache_v3
REDIS_KEY_SEPARATOR=::ns::
CACHE_KEY=user_profile_v2
PARTITION_KEY=tenant_id
S3_KEY=exports/2024/report.csv
KEY_CURVE=secp256k1
KEY_CIPHER=chacha20-poly1305
SSH_KEY=id_ed25519
KMS_KEY_ID=1b4e28ba-2fa1-41d2-883f-0016d3cca427
PRIVATE_SUBNET=10.20.0.0/16
PRIVATE_REGISTRY=registry.internal:5000
PRIVATE_KEY_PATH=certs/server.key
GOOGLE_APPLICATION_CREDENTIALS=config/service-account.json
WEBHOOK_RETRY_POLICY=exponential_backoff
WEBHOOK_PATH=/hooks/stripe
SALT_ROUNDS=10
PROXY_PASS=http://backend:8080
TOKEN_CLEANUP_CRON=0 */15 * * *
TOKEN_ENCODING=cl100k_base
API_KEY_QUERY_PARAM=api_key
DB_DSN=postgres://localhost:5432/shop_dev
EMBEDDING_MODEL=text-embedding-3-small
INSTANCE_PROFILE=Ec2S3ReadOnlyAccessRole2024
GIT_SHA=9fceb02d0ae598e95dc970b74767f19372d61af8
AUTH_USER_MODEL=accounts.CustomUser
NEXT_PUBLIC_AUTH_MODE=magic-link";

/// The secret part stands between `«` and `»`.
const SECRETS: &str = "\
DB_PASSWORD=«hunter2»
MYSQL_ROOT_PASSWORD=«Tr0ub4dor&3»
SMTP_PASS=«kemubcrdlsbqgbcn»
ADMIN_PW=«correct horse battery staple»
REDIS_PASSWORD=«p@ssw0rd»
PGPASSWORD=«letmein99»
DB_PASSWORD_PROD=«dragon77»
DB_PASSWORD_EU=«Winter2031!»
LDAP_BIND_PASSWD=«purple-monkey»
GPG_PASSPHRASE=«my dog has fleas»
JWT_SECRET=«keyboard-cat»
SESSION_SECRET=«m1QNa48L4hEkF5w92fc4F85uEY0mSq1stt0hD6+UrNM=»
SECRET_KEY_BASE=«371c17149d439536b3216fdaeeb975729fae923d5a4fd12aabfe228f219e9cb0»
DJANGO_SECRET_KEY=«3wk^h5dnsipzz5fk2z9ri19r+0w_yojfljo-oa5@lqsaj08x^!»
APP_KEY=«base64:9YiQUcA5/vMmNiAgLTHEsLKo9NsWP/eDeuBB8/SOGp4=»
ENCRYPTION_KEY=«1ecccc3fc1626e53a13043b026c48bbf»
AWS_SECRET_ACCESS_KEY=«q5ZyH8POhx0m7lPZJAfyfNr6O/6jm1L61xVLd/t6»
TWILIO_AUTH_TOKEN=«f9243a8f506b40928b5b7a767c76fb00»
HEROKU_API_KEY=«86eb44ca-3bf9-4747-8db9-e47852405942»
VAULT_SECRET_ID=«04b79231-241e-49b1-a964-ea9a082cdef4»
TOKEN_TELEGRAM=«575513137:mvnEN5N1aE6PwZPf1Qh6yYTWmE4lBY»
API_KEY_MAPS=«OvfZ8UzDzV8fUkkibjL5DZPj»
MAILER_KEY=«key-fb440034d6608697a8d41bed»
WEATHER_KEY=«6i8j76b2lajl»
HASH_SALT=«jENUhJduRHHJEYXg»
NONCE_SALT=«x7$Kp!2mQ^9z»
BASIC_AUTH=«deploy:s3cr3tPass99»
AZURE_PAT=«dpmrcg4be4umr46pqm4i2hz4uep3enthjxjqi5ogz7kok3zv2mwu»
SENTRY_DSN=«https://2b0aee0ca923732881584d8c4fa2815d@errors.example.com/42»
CHAT_WEBHOOK_URL=«https://chat.example.com/hooks/5er8bOfZqfM2oeq3hDavJA76rN»
DATABASE_URL=postgres://app:«s4fe-pw»@db:5432/app
BROKER=amqp://svc:«icHTp8hkqdlm7t»@mq/vhost
JDBC_URL=jdbc:mysql://db/app?user=app&password=«Falcon_88»
STORAGE=AccountName=shop;AccountKey=«2pbwoHHVFE7dPfWHQnpuwmD/szSZ3zpK/4gYcnTOBYCTfhKswNiKLSb0QEUbD9VY»;Suffix=example.net
MYSQL_DSN=«app:Zebra4412@tcp(db:3306)/app»
LICENSE_KEY=«BQCAB-69M64-P2G15-8Z6TN-OVMIZ»
TOTP_SECRET=«WDIAEQ3KDFYSPSC5»
VENDOR=«lkrCaqx9vJupc94tnwlavyfErGPmpGXa»
COOKIE_KEYS=«fq0fjzLczbtt,OofL9H2WjQ5T»
SIGNING_KEY=«please-keep-this-one-private»
CRON_TOKEN=«nightly42»
MASTER_KEY=«opensesame1»";

fn knowing(setting: &str) -> Redactor {
    let redactor = Redactor::default();
    redactor.learn(in_dotenv(setting));
    redactor
}

#[test]
fn an_ordinary_setting_masks_no_code() {
    let masks_code = |setting: &&str| {
        let code = format!("use('{}')", setting.split_once('=').unwrap().1);
        knowing(setting).mask(&code) != code
    };
    // Long names of short words and digits pass for random, which errs on the safe side.
    let mistaken: Vec<_> = ORDINARY.lines().filter(masks_code).collect();
    assert_eq!(mistaken, ["INSTANCE_PROFILE=Ec2S3ReadOnlyAccessRole2024"]);
}

#[test]
fn a_setting_is_hidden_in_its_own_line_only_if_it_could_be_a_weak_secret() {
    let hidden = ORDINARY.lines().filter(|setting| knowing(setting).mask(setting) != *setting);
    let names: Vec<_> = hidden.map(|setting| setting.split_once('=').unwrap().0).collect();
    let doubtful = "AUTH_SCHEME PASSWORD_HASHER SECRET_MANAGER_REGION SECRETS_BACKEND CACHE_KEY PARTITION_KEY S3_KEY \
        SSH_KEY GOOGLE_APPLICATION_CREDENTIALS PROXY_PASS DB_DSN INSTANCE_PROFILE";
    assert_eq!(names.join(" "), doubtful);
}

#[test]
fn a_secret_is_masked_wherever_it_stands() {
    let gets_through = |marked: &&str| {
        let secret = marked.split(['«', '»']).nth(1).unwrap();
        let setting = marked.replace(['«', '»'], "");
        knowing(&setting).mask(&format!("{setting}\nlogin -p{secret}")).contains(secret)
    };
    assert_eq!(SECRETS.lines().filter(gets_through).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_generated_token_is_known_under_a_name_that_only_mentions_one() {
    let mut random = fastrand::Rng::with_seed(1);
    for base in [16, 36, 62] {
        let mut letter = || if base == 62 { random.alphanumeric() } else { random.digit(base) };
        let tokens: Vec<String> = (0..1000).map(|_| (0..24).map(|_| letter()).collect()).collect();
        let is_missed = |token: &&String| {
            in_dotenv(&format!("TOKEN_VENDOR={token}")).iter().all(|known| known.reach != Reach::Everywhere)
        };
        let missed: Vec<_> = tokens.iter().filter(is_missed).collect();
        assert!(missed.len() <= 5, "{missed:?}");
    }
}

#[test]
fn a_password_that_is_an_ordinary_word_is_masked_only_where_it_is_assigned() {
    for (setting, word) in [
        ("POSTGRES_PASSWORD=postgres", "postgres"),
        ("export ADMIN_PASS = 'admin'", "admin"),
        ("PIN_PASSWORD_2=1234", "1234"),
        ("PASSWORD_REPLICA=hunter2", "hunter2"),
        ("JWT_SECRET=secret_key", "secret_key"),
        ("MASTER_KEY=dragon", "dragon"),
        ("URL=pg://me:sesame@db/app", "sesame"),
    ] {
        let redactor = knowing(setting);
        assert!(!redactor.mask(setting).contains(word), "{setting}");
        assert_eq!(redactor.mask(word), word);
    }
}
