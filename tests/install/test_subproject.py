"""Another meson project fetches Millrace from a git URL and builds a server with it."""
from server import ROOT
from user import OwnProject, new_folder, shell

PROJECT = """project('own', 'c', default_options: ['optimization=3'])
executable('l4echo', 'l4echo.c', dependencies: dependency('millrace'))
"""
WRAP = """[wrap-git]
url = {url}
revision = HEAD

[provide]
dependency_names = millrace
"""


class Subproject(OwnProject):
    def publish(self):
        """Returns the URL of a repository of the checkout as it stands, committed or not."""
        repository = new_folder(self)
        shell(f"git init --quiet . && git --work-tree='{ROOT}' add --all && "
              "git -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false "
              "commit --quiet --message=Snapshot", repository)
        return repository.as_uri()

    def test_builds_the_library_alone_and_serves(self):
        (self.project / "meson.build").write_text(PROJECT)
        (self.project / "subprojects").mkdir()
        (self.project / "subprojects/millrace.wrap").write_text(WRAP.format(url=self.publish()))
        shell("meson setup build --force-fallback-for=millrace && ninja -C build", self.project)
        self.assertEqual([path.name for path in
                          (self.project / "build/subprojects/millrace").iterdir()], ["lib"])
        (self.project / "l4echo").symlink_to("build/l4echo")
        self.assert_serves()
