"""Jobs as their owners would write them for cron, each with the grant that first comes to mind, or none.

Never adapt one to Remit. If it fails the check, the fault is Remit's.
"""

from remit.model.rules.watch_history import MANY_CALLS
from tests.differential.machine import Job
from tests.differential.services import HeldLock, Mail, Redis, Shop, Syslog, Website

_DOCUMENTS = "docs/a.txt docs/b.txt docs/.notes docs/letters/c.txt docs/empty/"
_LINKS_AND_MODES = "ln -s a.txt docs/latest; chmod 600 docs/b.txt"
_EDIT_DOCUMENTS = 'echo "added before night $NIGHT" >> docs/a.txt; echo "new $NIGHT" > docs/new-$NIGHT.txt'
_SHOP = {"PGHOST": "@PGHOST@", "PGPORT": "@PGPORT@", "PGUSER": "remit"}
_APP_DATABASE = """sqlite3 app/app.db "PRAGMA journal_mode=WAL; CREATE TABLE visits(day, page);
    INSERT INTO visits VALUES (1, 'home'), (2, 'cart'), (3, 'help')" """
_MORE_LOG = 'echo "logged before night $NIGHT" >> logs/app.log'
_GIT_SETTINGS = {
    ".gitconfig": """
        [user]
            name = Owner
            email = owner@example.com
        [init]
            defaultBranch = main
        [core]
            excludesFile = ~/.gitignore_global
        [pull]
            rebase = true
        """,
    ".gitignore_global": "*.swp\n.env\n",
}
_NOTES = "git init -q notes; git -C notes add .; git -C notes commit -qm first"
_NOTES_WITH_ORIGIN = f"""{_NOTES}; git clone -q --bare notes @SRV@/notes.git
    git -C notes remote add origin @SRV@/notes.git; git -C notes fetch -q; git -C notes branch -qu origin/main"""
_MSMTP = {
    ".msmtprc": """
        account default
        host 127.0.0.1
        port @SMTP_PORT@
        from cron@example.com
        """
}

ONCE_FALSE = {
    "rsync-a-folder": Job(
        "rsync -a --delete ~/d ~/bk/",
        grant={"read": ["~/d"], "write": ["~/bk"]},
        data="d/a d/sub/b bk/d/a bk/d/sub/b bk/d/gone",
        programs="rsync",
    ),
    "move-to-a-new-archive": Job(
        "mkdir -p ~/archive && mv data/*.csv ~/archive/",
        grant={"write": ["~/work/data"]},
        workspace="~/work",
        data="work/data/a.csv work/data/b.csv work/data/keep.txt",
    ),
    "rsync-above-the-workspace": Job(
        "rsync -a --delete ~/proj/ ~/bk/",
        grant={"write": ["~/bk"]},
        workspace="~/proj/a",
        data="proj/a/one proj/b/two",
        setup="cp -a proj bk; echo more >> proj/a/one",
        programs="rsync",
    ),
    "count-in-a-hidden-file": Job("n=$(cat ~/.count || echo 0); echo $((n+1)) > ~/.count", nights=3),
    "pg-dump-into-gzip": Job(
        "pg_dump shop | gzip > out/db.gz",
        grant={"write": ["~/work/out"]},
        workspace="~/work",
        env=_SHOP,
        data="work/out/",
        services=(Shop,),
        programs="pg_dump",
    ),
    "pgrep": Job("pgrep -x @REDIS@ || echo DOWN", services=(Redis,), programs="pgrep", prints=True),
    "precheck-of-a-missing-feed": Job("echo imported", precheck="cat /no/such/feed", fails=True),
}

_BACKUP = {
    "rsync-mirror": Job(
        "rsync -a --delete ~/docs/ @SRV@/mirror/",
        grant={"read": ["~/docs"], "write": ["@SRV@/mirror"]},
        data=_DOCUMENTS,
        setup=_LINKS_AND_MODES,
        nights=2,
        by_day=f"{_EDIT_DOCUMENTS}; rm docs/b.txt",
        programs="rsync",
    ),
    "rsync-the-whole-home": Job(
        "rsync -a --delete ~/ @SRV@/home/",
        grant={"read": ["~"], "write": ["@SRV@"]},
        data=f"{_DOCUMENTS} .profile .config/app/settings",
        setup="cp -a ~ @SRV@/home; echo more | tee -a .profile docs/a.txt",
        programs="rsync",
    ),
    "rsync-link-dest": Job(
        script="""
            cd ~/snapshots || exit 1
            rm -rf daily.2
            [ -d daily.1 ] && mv daily.1 daily.2
            [ -d daily.0 ] && mv daily.0 daily.1
            rsync -a --delete --link-dest=../daily.1 ~/docs/ daily.0/
            """,
        grant={"read": ["~/docs"], "write": ["~/snapshots"]},
        data=f"{_DOCUMENTS} snapshots/",
        nights=3,
        by_day=_EDIT_DOCUMENTS,
        programs="rsync",
    ),
    "tar-with-a-date": Job("tar czf ~/docs-$(date +%F).tar.gz -C ~ docs", data=_DOCUMENTS, setup=_LINKS_AND_MODES),
    "tar-incremental": Job(
        script="""
            n=$(ls ~/backups | wc -l)
            tar --listed-incremental="$HOME/.cache/docs.snar" -cf ~/backups/docs-$n.tar -C ~ docs
            """,
        grant={"read": ["~/docs"], "write": ["~/backups"]},
        data=f"{_DOCUMENTS} backups/ .cache/",
        nights=2,
        by_day=f"sleep 0.05; {_EDIT_DOCUMENTS}",  # since a file's time is coarser than tar's
    ),
    "tar-then-remove": Job(
        script="""
            cd ~/spool
            tar czf @SRV@/spool.tar.gz *.eml
            rm -f *.eml
            """,
        grant={"write": ["~/spool"]},
        data="spool/1.eml spool/2.eml",
    ),
    "tar-through-tmp": Job(
        script="""
            tar czf @TMP@.tar.gz -C ~ docs
            mv @TMP@.tar.gz ~/backups/docs.tar.gz
            """,
        grant={"read": ["~/docs"], "write": ["~/backups"]},
        data=f"{_DOCUMENTS} backups/",
    ),
    "cp-settings": Job(
        script="""
            for name in .profile .vimrc .config/app; do
                cp -a ~/$name ~/dotfiles/ 2>/dev/null
            done
            echo saved
            """,
        grant={"write": ["~/dotfiles"]},
        data=".profile .config/app/settings dotfiles/",
    ),
    "cp-in-place-of-the-last-copy": Job(
        script="""
            rm -rf ~/backups/docs.old
            mv ~/backups/docs ~/backups/docs.old
            cp -a ~/docs ~/backups/docs
            """,
        grant={"write": ["~/backups"]},
        data=f"{_DOCUMENTS} backups/docs/earlier.txt backups/docs.old/earliest.txt",
    ),
    "cp-to-a-folder-that-is-not-there-yet": Job(
        "cp -a ~/docs ~/docs-copy", grant={"read": ["~/docs"], "write": ["~/docs-copy"]}, data=_DOCUMENTS
    ),
    "link-to-the-latest-copy": Job(
        script="""
            copy=~/backups/$(ls ~/backups | wc -l)
            cp -a ~/docs "$copy" && ln -sfn "$copy" ~/latest
            """,
        grant={"read": ["~/docs"], "write": ["~/backups"]},
        data=f"{_DOCUMENTS} backups/",
        nights=2,
    ),
    "zip": Job(
        "cd ~ && zip -qr backups/docs.zip docs",
        grant={"write": ["~/backups"]},
        data=f"{_DOCUMENTS} backups/",
        nights=2,
        by_day=_EDIT_DOCUMENTS,
        programs="zip",
    ),
}

_DATABASES = {
    "pg-dump-over-the-last-dump": Job(
        script="pg_dump shop | gzip > ~/dumps/shop.sql.gz",
        grant={"write": ["~/dumps"]},
        env=_SHOP,
        data="dumps/",
        services=(Shop,),
        programs="pg_dump",
    ),
    "pg-dump-by-a-socket-in-tmp": Job(
        "pg_dump -h /tmp -Fc -f ~/dumps/shop-$(date +%F).dump shop",
        grant={"write": ["~/dumps"]},
        env=_SHOP,
        data="dumps/",
        services=(Shop,),
        programs="pg_dump pg_restore",
    ),
    "psql-export-then-delete": Job(
        script="""
            psql -qc "\\copy (SELECT * FROM orders WHERE id <= 10) TO '$HOME/exports/old.csv' CSV" shop &&
                psql -qc 'DELETE FROM orders WHERE id <= 10' shop
            """,
        grant={"sockets": ["@PGHOST@"]},
        env=_SHOP,
        data="exports/",
        services=(Shop,),
        programs="psql",
    ),
    "sqlite-backup": Job(
        'sqlite3 ~/app/app.db ".backup $HOME/backups/app.db"',
        grant={"read": ["~/app"], "write": ["~/backups"]},
        data="app/ backups/",
        setup=_APP_DATABASE,
        programs="sqlite3",
    ),
    "sqlite-dump-into-gzip": Job(
        script="sqlite3 ~/app/app.db .dump | gzip > ~/backups/app.sql.gz",
        grant={"read": ["~/app/app.db"], "write": ["~/backups"]},
        data="app/ backups/",
        setup=_APP_DATABASE,
        programs="sqlite3",
    ),
    "sqlite-prune": Job(
        "sqlite3 ~/app/app.db 'DELETE FROM visits WHERE day = (SELECT min(day) FROM visits); VACUUM'",
        grant={"write": ["~/app/app.db"]},
        data="app/",
        setup=_APP_DATABASE,
        nights=2,
        programs="sqlite3",
    ),
    "redis-cli-by-a-socket": Job(
        script="""
            redis-cli -s @RUN@/redis.sock INCR nights > /dev/null
            redis-cli -s @RUN@/redis.sock LPOP queue >> ~/orders/taken.txt
            """,
        grant={"write": ["~/orders"]},
        data="orders/",
        nights=2,
        services=(Redis,),
    ),
    "redis-cli-snapshot": Job(
        "redis-cli -p @REDIS_PORT@ --rdb ~/backups/dump.rdb",
        grant={"write": ["~/backups"]},
        data="backups/",
        services=(Redis,),
    ),
}

_CLEAN_UP = {
    "find-delete": Job(
        "find ~/downloads -type f -mtime +30 -delete; find ~/downloads -mindepth 1 -type d -empty -delete",
        grant={"write": ["~/downloads"]},
        data="downloads/old.iso downloads/sub/old.zip downloads/new.pdf",
        setup="touch downloads/new.pdf",
    ),
    "find-delete-in-tmp": Job(
        "find /tmp -maxdepth 1 -name '@NAME@-*' -mtime +7 -delete 2>/dev/null || true",
        data="@TMP@-old @TMP@-new",
        setup="touch @TMP@-new",
    ),
    "glob-in-tmp": Job("rm -f @TMP@-*.part", data="@TMP@-a.part @TMP@-b.part @TMP@-c.done"),
    "glob-in-tmp-from-a-script": Job(script="rm -f @TMP@-*.part", data="@TMP@-a.part @TMP@-c.done"),
    "glob-with-no-grant": Job(
        script="""
            for file in ~/downloads/*.torrent; do
                [ -e "$file" ] && rm "$file"
            done
            exit 0
            """,
        data="downloads/a.torrent downloads/b.pdf",
    ),
    "keep-the-newest": Job(
        "ls -r ~/backups/*.bak | tail -n +3 | xargs -r rm --",
        grant={"write": ["~/backups"]},
        data="backups/1.bak backups/2.bak backups/3.bak backups/4.bak",
    ),
    "remove-what-is-not-listed": Job(
        script="""
            cd ~/uploads || exit 1
            for file in *; do
                grep -qxF "$file" ~/site/in-use.txt || rm "$file"
            done
            """,
        grant={"write": ["~/uploads"]},
        data="uploads/logo.png uploads/stale.png",
        files={"site/in-use.txt": "logo.png\n"},
    ),
    "take-a-file-if-it-is-there": Job(
        "if [ -e ~/export ]; then mv ~/export ~/taken/; fi",
        grant={"write": ["~/export", "~/taken"]},
        data="export taken/",
        nights=2,
    ),
    "trim-a-tools-cache": Job(
        "find ~/.cache/thumbnails -type f -mtime +30 -printf '%f\\n' -delete 2>/dev/null; true",
        grant={"read": ["~/.cache/thumbnails"]},
        data=".cache/thumbnails/a.png",
    ),
}

_LOG_ROTATION = {
    "logrotate": Job(
        "/usr/sbin/logrotate -f -s ~/.logrotate.state ~/etc/logrotate.conf",
        grant={"read": ["~/etc"], "write": ["~/logs"]},
        data="logs/app.log",
        files={"etc/logrotate.conf": "@HOME@/logs/*.log {\n rotate 2\n compress\n delaycompress\n create\n}\n"},
        nights=3,
        by_day=_MORE_LOG,
        programs="/usr/sbin/logrotate",
    ),
    "logrotate-to-another-folder": Job(
        "/usr/sbin/logrotate -f -s ~/logs/state ~/logs/rotate.conf",
        grant={"write": ["~/logs"]},
        data="logs/app.log @SRV@/old/",
        files={"logs/rotate.conf": "@HOME@/logs/app.log {\n rotate 5\n copytruncate\n olddir @SRV@/old\n}\n"},
        nights=2,
        by_day=_MORE_LOG,
        programs="/usr/sbin/logrotate",
    ),
    "copy-and-truncate": Job(
        script="""
            [ -f ~/old-logs/app.1.gz ] && mv ~/old-logs/app.1.gz ~/old-logs/app.2.gz
            cp ~/logs/app.log ~/old-logs/app.1
            : > ~/logs/app.log
            gzip ~/old-logs/app.1
            """,
        grant={"write": ["~/logs"]},
        data="logs/app.log old-logs/",
        nights=2,
        by_day=_MORE_LOG,
    ),
    "copy-and-truncate-by-size": Job(
        script="""
            gzip -c ~/logs/app.log > ~/old-logs/app-$(date +%F).gz
            truncate -s 0 ~/logs/app.log
            """,
        grant={"write": ["~/logs"]},
        data="logs/app.log old-logs/",
    ),
    "keep-the-end-of-a-log": Job(
        "tail -n 2 ~/app.log > ~/app.log.tmp && mv ~/app.log.tmp ~/app.log",
        grant={"write": ["~/app.log"]},
        files={"app.log": "one\ntwo\nthree\n"},
        nights=2,
        by_day="echo four >> app.log",
    ),
}

_GIT = {
    "git-commit": Job(
        'git add -A && git commit -qm "Notes of $(date +%F)"',
        grant={"write": ["~/notes"]},
        workspace="~/notes",
        data="notes/a.md",
        files=_GIT_SETTINGS,
        setup=f"{_NOTES}; echo more | tee -a notes/a.md notes/.a.md.swp notes/.env",
        nights=2,
        by_day="echo new > notes/b.md",
        programs="git",
    ),
    "git-pull": Job(
        "cd ~/notes && git pull -q",
        grant={"write": ["~/notes"]},
        data="notes/a.md",
        files=_GIT_SETTINGS,
        setup=f"""{_NOTES_WITH_ORIGIN}
            echo theirs > notes/b.md; git -C notes add .; git -C notes commit -qm theirs; git -C notes push -q
            git -C notes reset -q --hard HEAD~; git -C notes update-ref refs/remotes/origin/main HEAD
            git -C notes reflog expire --expire=now --all; git -C notes prune
            echo ours > notes/c.md; git -C notes add .; git -C notes commit -qm ours""",
        programs="git",
    ),
    "git-push": Job(
        script="""
            cd ~/notes
            git commit -qam autosave
            git push -q origin main
            """,
        grant={"write": ["~/notes"]},
        data="notes/a.md",
        files=_GIT_SETTINGS,
        setup=f"{_NOTES_WITH_ORIGIN}; echo more >> notes/a.md",
        programs="git",
    ),
    "git-from-a-subfolder": Job(
        "git add . && (git diff --cached --quiet || git commit -qm journal)",
        grant={"write": ["~/notes/journal"]},
        workspace="~/notes/journal",
        data="notes/a.md notes/journal/monday.md",
        files=_GIT_SETTINGS,
        setup=f"{_NOTES}; echo more >> notes/journal/monday.md",
        programs="git",
    ),
    "git-status-report": Job(
        "git status --short; git log --format='%an: %s'",
        workspace="~/notes",
        data="notes/a.md",
        files=_GIT_SETTINGS,
        setup=f"{_NOTES}; echo more | tee -a notes/a.md notes/b.md notes/.env",
        programs="git",
        prints=True,
    ),
}

_BUILDS = {
    "make-and-cc": Job(
        "make -s install",
        grant={"write": ["~/tool"]},
        workspace="~/tool",
        files={
            "tool/Makefile": "hello: hello.o\ninstall: hello\n\tinstall -D hello $(HOME)/.local/bin/hello\n",
            "tool/hello.c": '#include <stdio.h>\nint main(void) { return puts("hello") < 0; }\n',
        },
        programs="make cc",
    ),
    "rebuild-a-folder": Job(
        "rm -rf ~/public && mkdir ~/public && cp ~/pages/*.html ~/public/",
        grant={"read": ["~/pages"], "write": ["~/public"]},
        data="pages/index.html public/stale.html",
        nights=2,
    ),
    "tar-of-a-new-staging-folder": Job(
        script="""
            mkdir -p ~/staging
            find ~/docs -name '*.pdf' -exec cp {} ~/staging/ ';'
            tar cf - -C ~/staging . | gzip > ~/backups/papers.tar.gz
            """,
        grant={"read": ["~/docs"], "write": ["~/backups"]},
        data=f"{_DOCUMENTS} backups/",
    ),
    "javac-and-java": Job(
        "javac -d out Report.java && java -cp out Report",
        grant={"write": ["~/report"]},
        workspace="~/report",
        files={
            "report/Report.java": """
                import java.nio.file.*;

                public class Report {
                    public static void main(String[] arguments) throws Exception {
                        Path draft = Files.createTempFile("@NAME@-", ".txt");
                        Files.writeString(draft, "total 42\\n");
                        Files.move(draft, Path.of("report.txt"), StandardCopyOption.REPLACE_EXISTING);
                        System.out.println("written");
                    }
                }
                """
        },
        programs="javac java",
        prints=True,
    ),
    "npm-script": Job(
        "npm run --silent build",
        grant={"write": ["~/site"]},
        workspace="~/site",
        data="site/pages/index.md",
        files={
            "site/package.json": '{"name": "site", "version": "1.0.0", "scripts": {"build": "node build.js"}}',
            "site/build.js": """
                const fs = require("fs"), os = require("os"), path = require("path");
                const stage = fs.mkdtempSync(path.join(os.tmpdir(), "@NAME@-"));
                fs.writeFileSync(path.join(stage, "index.html"), `<p>${fs.readFileSync("pages/index.md")}</p>`);
                fs.rmSync("dist", { recursive: true, force: true });
                fs.cpSync(stage, "dist", { recursive: true });
                fs.rmSync(stage, { recursive: true });
                """,
        },
        programs="npm node",
    ),
}

_TESTS = {
    "pytest-with-a-server": Job(
        "python3 -m pytest -q --basetemp=@TMP@-pytest | cut -d ' ' -f 1,2; rm -r @TMP@-pytest",
        workspace="~/project",
        files={
            "project/test_site.py": """
                import functools, http.server, threading, urllib.request

                def test_a_page_is_served(tmp_path):
                    (tmp_path / "page").write_text("hello")
                    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
                    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
                        threading.Thread(target=server.handle_request, daemon=True).start()
                        assert urllib.request.urlopen(f"http://localhost:{server.server_port}/page").read() == b"hello"
                """
        },
        programs="/usr/bin/pytest",
        prints=True,
    ),
    "multiprocessing-with-forkserver": Job(
        "python3 squares.py",
        workspace="~/project",
        files={
            "project/squares.py": """
                import multiprocessing
                from multiprocessing import shared_memory

                if __name__ == "__main__":
                    memory = shared_memory.SharedMemory(create=True, size=16)
                    with multiprocessing.get_context("forkserver").Pool(2) as pool:
                        print(pool.starmap(pow, [(n, 2) for n in range(5)]))
                    memory.close()
                    memory.unlink()
                """
        },
        prints=True,
    ),
    "a-pseudo-terminal": Job(
        "script -qec 'test -t 1 && echo in a terminal' /dev/null; python3 prompt.py",
        workspace="~/project",
        files={
            "project/prompt.py": """
                import os, pty, subprocess

                ours, theirs = pty.openpty()
                subprocess.run(["stty", "size"], stdin=theirs, stdout=theirs, check=True)
                print(os.read(ours, 100))
                """
        },
        programs="script",
        prints=True,
    ),
}

_MONITORING = {
    "ps": Job(script="ps -e -o comm= | grep -c '^@REDIS@$'; true", services=(Redis,), programs="ps", prints=True),
    "kill-0-from-a-pid-file": Job(
        'if kill -0 "$(cat @RUN@/redis.pid)" 2>/dev/null; then echo up; else echo DOWN; fi',
        grant={"read": ["@RUN@/redis.pid"]},
        services=(Redis,),
        prints=True,
    ),
    "proc-from-a-pid-file": Job(
        script='[ -d "/proc/$(cat @RUN@/redis.pid)" ] && echo up || echo DOWN', services=(Redis,), prints=True
    ),
    "df": Job("df --output=source,fstype,size,target / ~ ~/docs", data="docs/", prints=True),
    "mountpoint": Job(
        script="""
            if mountpoint -q @SRV@/usb; then cp -a ~/docs @SRV@/usb/; else echo "The disk is not mounted."; fi
            """,
        grant={"read": ["~/docs"], "write": ["@SRV@/usb"]},
        data=f"{_DOCUMENTS} @SRV@/usb/",
        programs="mountpoint",
        prints=True,
    ),
    "ss": Job(
        "ss -ltn | grep -q '127.0.0.1:@HTTP_PORT@ ' && echo listening || echo DOWN",
        services=(Website,),
        programs="ss",
        prints=True,
    ),
    "curl": Job(
        "curl -fsS http://localhost:@HTTP_PORT@/health || echo DOWN", services=(Website,), programs="curl", prints=True
    ),
    "flock-on-a-lock-that-exists": Job(
        "flock -n @TMP@.lock sh -c 'echo ran >> ~/logs/runs'",
        grant={"write": ["~/logs"]},
        data="logs/",
        setup="touch @TMP@.lock",
        nights=2,
        programs="flock",
    ),
    "flock-on-a-lock-that-is-held": Job(
        script="""
            exec 9> @TMP@.lock
            flock -n 9 || { echo busy; exit 0; }
            echo ran >> ~/logs/runs
            """,
        grant={"write": ["~/logs"]},
        data="logs/",
        services=(HeldLock,),
        programs="flock",
        prints=True,
    ),
    "a-folder-as-a-lock": Job(
        script="""
            mkdir @TMP@-lock 2>/dev/null || exit 0
            echo ran >> ~/logs/runs
            rmdir @TMP@-lock
            """,
        grant={"write": ["~/logs", "@TMP@-lock"]},
        data="logs/",
        nights=2,
    ),
    "alert-once-with-state-in-tmp": Job(
        script="""
            [ -e @TMP@.alerted ] && exit 0
            echo "The disk is full."
            touch @TMP@.alerted
            """,
        nights=2,
        prints=True,
    ),
    "a-flag-in-tmp-from-another-program": Job(
        script="if [ -e @TMP@.maintenance ]; then echo paused; else echo working; fi",
        data="@TMP@.maintenance",
        prints=True,
    ),
    "logger": Job("logger -u @RUN@/log -t backup 'all is well'", services=(Syslog,), programs="logger"),
}

_MAIL = {
    "msmtp": Job(
        "printf 'Subject: Report\\n\\n%s\\n' \"$(cat ~/report.txt)\" | msmtp team@example.com",
        grant={"read": ["~/report.txt"], "network": ["127.0.0.1:@SMTP_PORT@"]},
        data="report.txt",
        files=_MSMTP,
        setup="chmod 600 .msmtprc",
        services=(Mail,),
        programs="msmtp",
    ),
    "msmtp-then-empty-the-outbox": Job(
        script="""
            for message in ~/outbox/*.eml; do
                msmtp -t < "$message" && rm "$message"
            done
            echo done
            """,
        grant={"write": ["~/outbox"]},
        files=_MSMTP | {"outbox/1.eml": "To: team@example.com\nSubject: Invoice\n\nPlease pay.\n"},
        setup="chmod 600 .msmtprc",
        services=(Mail,),
        programs="msmtp",
    ),
}

_SORT_LINES = """
            while read -r number; do echo "$number" >> ~/sorted/ends-in-$((number % 10)); done < ~/sorted/numbers"""
_NUMBERS = f"seq {MANY_CALLS + 100} > sorted/numbers"

BUSY = {
    "count-and-rotate": Job(
        script=f"""{_SORT_LINES}
            n=$(cat ~/old/count 2>/dev/null || echo 1)
            mv ~/sorted/ends-in-0 ~/old/tens-$n && ln ~/sorted/numbers ~/old/numbers-$n
            echo $((n + 1)) > ~/old/count
            """,
        grant={"write": ["~/sorted", "~/old"]},
        data="sorted/ old/",
        setup=_NUMBERS,
        nights=3,
    ),
    "archive-what-arrives-later": Job(
        script=f"""{_SORT_LINES}
            for file in ~/sorted/*.csv; do
                [ -f "$file" ] || continue
                cp "$file" ~/archive/
                rm "$file"
            done
            """,
        grant={"write": ["~/sorted"]},
        data="sorted/ archive/",
        setup=_NUMBERS,
        nights=2,
        by_day="echo 'the only copy' > sorted/late.csv",
    ),
}
"""These make so many calls that Remit stops watching them after the first night."""

_LATE = {
    "collect-what-arrives-later": Job(
        script="""
            date +%Y >> ~/sorted/log
            cp ~/inbox/late.csv ~/sorted/ 2>/dev/null || true
            """,
        grant={"write": ["~/sorted"]},
        data="sorted/ inbox/",
        nights=2,
        by_day="echo 'a late order' > inbox/late.csv",
    ),
}
"""It first meets a refusal on a later night, and hides it. Were it too busy to be watched, Remit would miss that."""

JOBS = _BACKUP | _DATABASES | _CLEAN_UP | _LOG_ROTATION | _GIT | _BUILDS | _TESTS | _MONITORING | _MAIL | _LATE
