import pytest

from verifier.verdict.service_errors import WantedService as Wanted
from verifier.verdict.service_errors import wanted_service

ERRORS = {
    "Error 111 connecting to localhost:6380. Connection refused.": Wanted("redis", 6380),
    "Error: connect ECONNREFUSED 127.0.0.1:5432": Wanted("postgres", 5432),
    "[Errno 111] Connect call failed ('127.0.0.1', 3306)": Wanted("mysql", 3306),
    "dial tcp [::1]:6379: connect: connection refused": Wanted("redis", 6379),
    'psycopg.OperationalError: connection to server at "127.0.0.1", port 5433 failed': Wanted(
        "postgres", 5433
    ),
    "Could not connect to postgresql://app:pw@localhost:5444/shop": Wanted(
        "postgres", 5444, "app", "shop"
    ),
    'FATAL:  role "app" does not exist': Wanted("postgres", user="app"),
    'error: database "shop_test" does not exist': Wanted("postgres", database="shop_test"),
    "(2003, \"Can't connect to MySQL server on 'localhost'\")": Wanted("mysql"),
    "Access denied for user 'app'@'%' to database 'shop'": Wanted("mysql", None, "app", "shop"),
    "connect ECONNREFUSED 127.0.0.1:27017": None,
    "Could not resolve host: redistribution.example": None,
    "assert redis.get('a') == 1": None,
    "Redis is not running": None,
}
SKIPS = {
    "Redis is not running": Wanted("redis"),
    "requires PostgreSQL": Wanted("postgres"),
    "no MySQL server": Wanted("mysql"),
    "could not import 'redis': No module named 'redis'": None,
    "requires Redis >= 7": None,
    "slow on postgres": None,
}


@pytest.mark.parametrize("error", ERRORS)
def test_an_error_names_its_service(error):
    assert wanted_service(error) == ERRORS[error]


@pytest.mark.parametrize("reason", SKIPS)
def test_a_skip_counts_only_if_it_misses_a_server(reason):
    assert wanted_service(reason, skipped=True) == SKIPS[reason]
