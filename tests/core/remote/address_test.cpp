#include "core/values/address.h"

#include "core/base/text.h"
#include "core/remote/remote.h"
#include "tests/support/helpers.h"

namespace lens::testing {

class AddressTest : public QObject {
    Q_OBJECT

    static std::string argumentsOf(const std::string& address) {
        return separatedBy(Login::parse(Address::of(address).machine).sshArguments(), " ");
    }

private slots:
    void anAddressIsAHostAndAPathAsTyped() {
        QCOMPARE(argumentsOf("ssh://gpu-login/a"), "gpu-login");
        QCOMPARE(argumentsOf("ssh://me@gpu.example:2222/a"), "-p 2222 me@gpu.example");
        QCOMPARE(argumentsOf("ssh://me@lab@[::1]:22/a"), "-p 22 me@lab@::1");
        QCOMPARE(Address::of("ssh://h/a b/%20/$(x)?#@:").path.native(), "/a b/%20/$(x)?#@:");
        QCOMPARE(Address::of("ssh://h").path.native(), "/~");
        QVERIFY(!Address::of("./ssh://h/a").isRemote() && !Address::of("h:/a").isRemote());
        QCOMPARE((fs::path("ssh://h:22/a/b").parent_path() / "c").native(), "ssh://h:22/a/c");
    }

    void aHostThatCouldBeMoreThanANameIsRefused() {
        for (const std::string host : {"",      "-oProxyCommand=x",
                                       "-me@h", "me@-h",
                                       "a b",   "a'b",
                                       "a\"b",  "$(x)",
                                       "`x`",   "a;b",
                                       "a|b",   "a\nb",
                                       "a%h",   "$(x)@h",
                                       "@h",    "h:",
                                       "h:0",   "h:70000",
                                       "h:-1",  "[-h]",
                                       "a:b:1"}) {
            QVERIFY2(refusalOf([&] { Address::of("ssh://" + host + "/a"); }).value().code == Code::BadUsage,
                     host.c_str());
        }
    }

    void aCommandForAHostIsQuotedForBothShells() {
        QCOMPARE(commandOn("", "rm -r -- 'a b'"), "rm -r -- 'a b'");
        QCOMPARE(commandOn("me@h:22", "rm -r -- 'a b'"), R"(ssh -p 22 me@h 'rm -r -- '\''a b'\''')");
    }

    void theConfigsHostsAreListedWithItsIncludes() {
        const Scratch home;
        QVERIFY(hostsInSshConfig(home / "").empty());
        writeFile(home / ".ssh/config", "# Host commented\r\nInclude conf.d/*.conf ~/other absent config\r\n"
                                        "Host gpu-login gpu* !bad # two\r\n  HostName real\r\n\tHOST=cpu "
                                        "\"quoted\"\r\nhost = lab cpu\nHost *\nHost");
        writeFile(home / ".ssh/conf.d/a.conf", "Host included\n");
        writeFile(home / "other", "Host from-home\n");
        QCOMPARE(separatedBy(hostsInSshConfig(home / ""), " "),
                 "included from-home gpu-login cpu quoted lab");
    }
};

const bool kAddressTest = addSuite<AddressTest>(__FILE__);

}  // namespace lens::testing

#include "address_test.moc"
