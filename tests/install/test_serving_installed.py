"""The installed l4echo serves, and so does a copy of its source built by pkg-config's flags."""
from user import OwnProject, libdir, prefix, set_environment, shell


class InstalledApp(OwnProject):
    def test_l4echo_serves(self):
        (self.project / "l4echo").symlink_to(prefix() / "bin/l4echo")
        self.assert_serves()


class BuiltOutside(OwnProject):
    def build(self, flags):
        """Returns the program's dynamic section, which names the libraries that it loads."""
        set_environment(self, PKG_CONFIG_PATH=libdir() / "pkgconfig")
        shell(f"cc *.c $(pkg-config {flags} millrace) -o l4echo", self.project)
        return shell("readelf --dynamic l4echo", self.project)

    def test_with_the_shared_library(self):
        self.assertIn("[libmillrace.so.", self.build("--cflags --libs"))
        set_environment(self, LD_LIBRARY_PATH=libdir())
        self.assert_serves()

    def test_static_carries_dpdk_and_its_drivers(self):
        self.assertNotRegex(self.build("--static --cflags --libs"), r"\[lib(millrace|rte_)")
        self.assert_serves()
