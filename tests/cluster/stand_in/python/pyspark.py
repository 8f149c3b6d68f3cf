"""As much of PySpark as the driver uses. Tasks are threads, and are tried four times, as Spark's are.

If the file `again` appears in SPARK_HOME, task 0 gets a second try while its first goes on.
"""

import os
import queue
import threading
import time
from pathlib import Path
from unittest.mock import Mock

HOME = Path(os.environ["SPARK_HOME"])
TRIES = 4
# A node has little of the submitter's environment. The last two keep an S3 client from turning to AWS.
KEPT = {"PATH", "AWS_ENDPOINT_URL", "AWS_EC2_METADATA_DISABLED"}


class SparkConf(dict):
    setIfMissing = dict.setdefault


class SparkFiles:
    @staticmethod
    def get(name):
        return str(HOME / name)


class SparkContext:
    applicationId = "stand-in"

    def __init__(self, conf):
        self._conf = SparkConf({"spark.driver.host": "127.0.0.1", **conf})
        self._jvm = Mock(**{"org.apache.hadoop.security.UserGroupInformation.isSecurityEnabled.return_value": False})
        for name in os.environ.keys() - KEPT:
            del os.environ[name]
        os.environ["SPARK_LOCAL_DIRS"] = str(HOME)
        os.chdir(HOME)

    @staticmethod
    def _ensure_initialized():
        pass

    def getConf(self):
        return self._conf

    def addFile(self, path):
        assert Path(path).parent.samefile(HOME), "only a file in SPARK_HOME can be shipped"

    def parallelize(self, items, _partitions):
        return Tasks(items)

    def stop(self):
        pass


class Tasks:
    def __init__(self, items):
        self.items = items
        self.outcomes = queue.Queue()

    def foreach(self, function):
        for item in self.items:
            threading.Thread(target=self.run, args=(function, item), daemon=True).start()
        threading.Thread(target=self.run_again_on_request, args=(function,), daemon=True).start()
        for _ in self.items:
            if failure := self.outcomes.get():
                raise failure

    def run(self, function, item):
        for _ in range(TRIES):
            try:
                function(item)
            except RuntimeError as error:
                failure = RuntimeError(f"Job aborted\nRuntimeError: {error}")
                if item == self.items[0] and (HOME / "again").exists():
                    return
            else:
                failure = None
                break
        self.outcomes.put(failure)

    def run_again_on_request(self, function):
        while not (HOME / "again").exists():
            time.sleep(0.1)
        self.run(function, self.items[0])
