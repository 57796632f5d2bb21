"""Besides what holds for any import: no line is lost, and the kind of line end makes no difference."""

from remit.importers import crontab
from tests.fuzz.importing import SAMPLES, check_import

SEEDS = (
    (SAMPLES / "crontab").read_bytes(),
    "\ufeff'A' = ' b '\r\nPATH=$PATH:/opt\r\n-0~30 1-5/2 * * mon -n -s flock /tmp/a.lock nice job\\%%in\r\n",
    "HOME=/\nSHELL=\nRANDOM_DELAY=5\n@hourly a\n@hourly a\nB=1\n@hourly a\n",
    "*/90 25 31 2 7 nobody true\n~ ~ ~ ~ ~ root true\n",
    "# Sends it\n#0 1 * * * old\n# pw: a\n0 9 */100,1-7 ? mon www-data sh -c a\n"
    "0 0 9 ? * 6#3 2027 a 2>b\n0 9 */40 * */9 a",
    "0 0 * * * curl -u ada:k9Xv2mQp7Lr4 -H 'Authorization: Bearer k9Xv2mQp7Lr4aB' \"https://a:k9Xv2mQp7L@b.test/\"\n",
    "@daily TOKEN=k9Xv2mQp7Lr4 sh -c 'mysql -pk9Xv2mQp7Lr4 --password=\"a b c 1 2 3\"' # note\n",
)
WORDS = (
    *("\n", "\r", "\t", " ", "=", "#", "%", "\\", "'", '"', "`", "$(", "${", "<<", "&&", ";", "~", "*/", "-", ",", "0"),
    *("* * * * * ", "@daily ", "@reboot ", "CRON_TZ=", "MAILTO=", "SHELL=", "HOME=", "TZ=", "PASSWORD=", "REMIT_A="),
    *("--token ", "k9Xv2mQp7Lr4", "sshpass -p ", "-q ", "sun", "60", "\0", "\x0c", "\x85", "\u2028", "é", "²"),
)
ONCE_FAILED = ()


def check(data, world):
    system = len(data) % 8 == 0
    if (jobs := check_import(data, world, "crontab", system=system)) is None:
        return
    lines = data.splitlines()
    places = {each.job.place for each in jobs}
    assert len(places) == len(jobs)
    assert all(f"line {number}" in places for number, line in enumerate(lines, 1) if line.startswith((b"*", b"@")))
    plain, from_windows = (crontab.read(end.join(lines), system=system) for end in (b"\n", b"\r\n"))
    assert plain == from_windows
