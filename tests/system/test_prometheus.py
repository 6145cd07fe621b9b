"""Prometheus's own checker on mrctl's metrics. `scripts/test metrics` runs this."""
import subprocess

from operating import OperatedTest
from test_mrctl import ODD_NAME


class Prometheus(OperatedTest):
    stage = "metrics"

    def check(self, text):
        return subprocess.run(["promtool", "check", "metrics"], input=text, text=True,
                              capture_output=True, timeout=30)

    def test_promtool_accepts_the_metrics_whatever_the_programs_name(self):
        self.start(name=ODD_NAME)
        self.assert_echoes(self.connect())
        metrics = self.mrctl("metrics")
        result = self.check(metrics)
        self.assertEqual((result.returncode, result.stdout + result.stderr), (0, ""))
        self.assertNotEqual(self.check(metrics.replace('\\"', '"')).returncode, 0)
