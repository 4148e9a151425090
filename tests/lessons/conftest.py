import pytest
from trying import Lesson


@pytest.fixture
def lesson(request, built, tmp_path):
    file, sheet = request.param
    return Lesson(built / file, sheet, tmp_path)
