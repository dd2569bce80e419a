import json
import signal
from pathlib import Path

from tests.support.processes import serving, transom


def test_the_demo_serves_its_own_shop_and_cleans_up(tmp_path):
    (tmp_path / "transom.toml").write_text('db = "real.db"\nstate = "real-state.db"\n')
    own = {"TRANSOM_DB": "real.db", "TRANSOM_STATE": "real-state.db"}
    with serving(command="demo", token=None, cwd=tmp_path, env=own) as demo:
        entry = json.loads(demo.wait_for(r"(?ms)^\{.*^\}")[0])["mcpServers"]["shop"]
        demo.token = entry["headers"]["Authorization"].removeprefix("Bearer ")
        assert entry["url"] == demo.url
        assert demo.post("tools/list", token="")[0] == 401
        assert demo.rows("SELECT password_hash FROM customers WHERE city = 'Huế' LIMIT 1") == [["***"]]

        settings = Path(demo.wait_for(r"Settings +(.+)")[1])
        analyst = transom("token", "create", "ann", "--role", "analyst", "--config", settings).stdout.strip()
        assert demo.rows("SELECT email FROM customers LIMIT 1", token=analyst) == [["***"]]

        assert demo.stop(signal.SIGTERM) == 0
        assert demo.stderr == ""
    assert not settings.parent.exists()
    assert [path.name for path in tmp_path.iterdir()] == ["transom.toml"]
