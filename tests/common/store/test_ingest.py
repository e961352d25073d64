from functools import partial

import numpy as np
import pytest

from tests.tiny import TOY_SPACE
from vlmt_common.messages import PhotoRef
from vlmt_common.pipelines.requests import ExtractRequest
from vlmt_common.store.feature_store import store_for
from vlmt_common.store.ingest import commit_ingest, plan_ingest
from vlmt_common.store.lookup import commit_extracted, fetch, look_up
from vlmt_common.store.photo_files import find_photos, read_photos
from vlmt_common.store.record import Record
from vlmt_common.store.space import DetectorSpec
from vlmt_common.store.stores import Stores

SPACE = TOY_SPACE.model_copy(update={"detector": DetectorSpec(name="toy")})


class TestIngest:
    @pytest.fixture(autouse=True)
    def photos(self, settings, tmp_path):
        self.settings = settings
        self.store, self.folder, self.extracted, self.runs = store_for(settings, SPACE), tmp_path / "photos", [], 0
        self.settings = settings
        self.folder.mkdir()
        for name, content in {"a.jpg": b"one", "b.jpg": b"three", "twin.jpg": b"one", "bad.jpg": b"bad"}.items():
            (self.folder / name).write_bytes(content)

    def extract(self, images):
        self.extracted += images
        return ["unreadable" if data == b"bad" else Record(len(data), 1, np.ones((1, 16), "f2")) for data in images]

    def extract_wanted(self, wanted):
        request = ExtractRequest(SPACE, "auto", list(wanted), partial(read_photos, wanted))
        return dict(zip(wanted, request.run(self.settings, lambda _, __, images: self.extract(images)), strict=True))

    def ingest(self, replace=False):
        self.runs += 1
        plan = plan_ingest(self.store, list(find_photos([self.folder])), replace, str(self.runs))
        report = commit_ingest(self.store, plan, self.extract_wanted(plan.wanted), replace)
        return report.stored, report.skipped, [failure.image for failure in report.failed]

    def test_the_same_bytes_are_extracted_once_and_a_bad_file_fails_alone(self):
        assert self.ingest() == (3, 0, ["bad.jpg"])
        assert self.ingest() == (0, 3, ["bad.jpg"])
        assert sorted(self.extracted) == [b"bad", b"bad", b"one", b"three"]

    def test_an_id_with_other_bytes_is_a_conflict_until_it_is_replaced(self):
        self.ingest()
        (self.folder / "a.jpg").write_bytes(b"seventeen")
        assert self.ingest() == (0, 2, ["a.jpg", "bad.jpg"])
        assert self.ingest(replace=True) == (1, 2, ["bad.jpg"])
        assert self.store.get(self.store.alias("a.jpg").digest).width == 9

    def test_a_caption_that_names_a_changed_file_gets_fresh_features(self):
        self.ingest()
        (self.folder / "a.jpg").write_bytes(b"seventeen")
        refs = [PhotoRef(name="a.jpg", path=str(self.folder / "a.jpg")), PhotoRef(name="a.jpg"), PhotoRef(name="z.jpg")]
        stores = Stores(self.settings, SPACE)
        lookup = look_up(stores, refs)
        photos = commit_extracted(stores, refs, lookup, self.extract_wanted(lookup.wanted))
        by_file, by_id, unknown = fetch(stores, refs, photos)
        assert (by_file.width, by_id.width) == (9, 3)
        assert "z.jpg" in unknown
