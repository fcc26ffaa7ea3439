"""A window that shows pictures in real time, and says which keys are down."""

import time
from typing import Any

from gambol.core.errors import InputError
from gambol.core.imports import import_extra
from gambol.core.types import Array


class Window:
    def __init__(self, title: str) -> None:
        self._pygame = import_extra("pygame", "video", "A window")
        self._title = title
        self._screen: Any = None
        self._held: set[str] = set()
        self._due = 0.0

    def show(self, image: Array, seconds: float) -> set[str] | None:
        """Returns the keys that were down at any time while it showed, or None on Escape or a closed window."""
        pygame = self._pygame
        try:
            if self._screen is None:
                pygame.display.init()
                pygame.display.set_caption(self._title)
                self._screen = pygame.display.set_mode(image.shape[1::-1], pygame.RESIZABLE)
            surface = pygame.surfarray.make_surface(image.swapaxes(0, 1))
            place = surface.get_rect().fit(self._screen.get_rect())
            self._screen.blit(pygame.transform.smoothscale(surface, place.size), place)
            pygame.display.flip()
        except pygame.error as error:
            raise InputError(f"No window could be opened ({error}). It needs a screen.") from None
        self._due = max(self._due + seconds, time.perf_counter())
        time.sleep(max(self._due - time.perf_counter(), 0))
        tapped = set()
        for event in pygame.event.get():
            if event.type == pygame.QUIT or getattr(event, "key", None) == pygame.K_ESCAPE:
                return None
            if event.type == pygame.KEYDOWN:
                tapped.add(pygame.key.name(event.key))
                self._held.add(pygame.key.name(event.key))
            elif event.type == pygame.KEYUP:
                self._held.discard(pygame.key.name(event.key))
        return self._held | tapped

    def close(self) -> None:
        self._pygame.display.quit()
